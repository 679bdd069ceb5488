//! Makes the glob for a series: the shortest that takes in no other file of the job.

use super::series::Series;
use super::words;
use crate::checkpoint_files::{self, literal};
use crate::paths::{self, Part};

const NUMBER: &str = "[0-9]*";

/// The glob, and whether it matches none of `others`. If all do, it is the shortest.
pub fn of(series: &Series, others: &[&str]) -> (String, bool) {
    let names: Vec<_> = series.example().split('/').map(of_name).collect();
    let below = if series.is_of_folders() { "/" } else { "" };
    // A name without letters says too little.
    let least = names.iter().rev().position(|name| name.contains(char::is_alphabetic)).map_or(1, |place| place + 1);
    let mut globs = (least..=names.len()).flat_map(|count| {
        let glob = names[names.len() - count..].join("/");
        let ends_in_a_digit = glob.strip_suffix(NUMBER).map(|start| format!("{start}*[0-9]{below}"));
        [Some(glob + below), ends_in_a_digit].into_iter().flatten()
    });
    let shortest = globs.clone().next().unwrap_or_default();
    let is_clean = |glob: &String| {
        let matcher = checkpoint_files::compile(glob).map(|glob| glob.compile_matcher());
        matcher.is_ok_and(|matcher| !others.iter().any(|path| matcher.is_match(path)))
    };
    globs.find(is_clean).map_or((shortest, false), |glob| (glob, true))
}

/// Numbers with only punctuation between them, as in a date, are one wildcard.
fn of_name(name: &str) -> String {
    // The 5 of `.h5` counts nothing.
    let ending =
        name.rfind('.').filter(|&dot| name[dot + 1..].starts_with(char::is_alphabetic) && name.len() - dot <= 5);
    let (name, ending) =
        name.split_at(ending.filter(|_| words::is_container(name) || words::is_one_file(name)).unwrap_or(name.len()));
    let (mut glob, mut text) = (String::new(), String::new());
    paths::parts(name, |part| {
        let wildcard = match part {
            Part::Text(more) => return text.push_str(more),
            Part::Number(_) => NUMBER,
            Part::Random => "*",
        };
        if !glob.ends_with('*') || text.contains(char::is_alphabetic) {
            glob += &(literal(&text) + wildcard);
        }
        text.clear();
    });
    glob + &literal(&(text + ending))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_date_is_one_wildcard() {
        assert_eq!(of_name("wrfrst_d01_2020-01-02_00:00:00"), "wrfrst_d[0-9]*");
    }

    proptest! {
        #[test]
        fn a_glob_matches_its_name(name in r"[a-c0-9 ._*?\[\]{}\\é-]{1,16}[a0]") {
            let matcher = checkpoint_files::compile(&of_name(&name)).unwrap().compile_matcher();
            prop_assert!(matcher.is_match(format!("/job/{name}")), "{}", of_name(&name));
        }
    }
}
