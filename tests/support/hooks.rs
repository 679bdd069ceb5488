//! What the tracer's table of hooks lists.

use std::fs;

use super::in_repository;

/// The names of the hooked functions of the C library.
pub fn hooked_names() -> Vec<String> {
    let table = fs::read_to_string(in_repository("tracer/src/hooks/table.rs")).unwrap();
    let rows = table.split_once("\nhooks! {").unwrap().1.split_once("\n}").unwrap().0;
    let rows: String = rows.lines().flat_map(|line| [line.split("//").next().unwrap(), " "]).collect();
    let words = rows.split(';').filter_map(|row| row.split_once("=>")).flat_map(|(_, names)| names.split_whitespace());
    words.map(|word| word.split('(').next().unwrap().to_owned()).collect()
}
