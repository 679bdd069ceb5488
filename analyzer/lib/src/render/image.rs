//! What fills checkpoint images, as text.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::answer;
use crate::image::{Anatomy, Category, SurveyedFiles, Usage};
use crate::text::{self, share};

/// There must be an image. `top` limits the list of libraries.
pub fn images(surveyed: &SurveyedFiles, notes: &[String], top: usize) -> String {
    let (images, total) = (&surveyed.images[..], surveyed.total());
    let mut by_category = BTreeMap::<Category, Usage>::new();
    for (&category, &usage) in images.iter().flat_map(|image| &image.anatomy.by_category) {
        *by_category.entry(category).or_default() += usage;
    }
    let mut by_category: Vec<_> = by_category.into_iter().filter(|(_, usage)| usage.bytes > 0).collect();
    by_category.sort_by_key(|(_, usage)| Reverse(usage.bytes));
    let subject = match images {
        [image] => format!("{} holds", image.path),
        _ => format!("{} images hold", images.len()),
    };
    let mut shown = answer::paragraph(&format!(
        "{subject} {}, stored in {}. The largest part is {}, with {}.",
        text::bytes(total.bytes),
        text::bytes(surveyed.stored_bytes()),
        by_category[0].0.name(),
        share(by_category[0].1.bytes, total.bytes),
    ));
    let rows = by_category.iter().map(|(category, usage)| (vec![category.name().into()], *usage));
    shown += &format!("\n{}\n", usage_table(&["Category"], rows.chain([(vec!["total".into()], total)]), total));
    if images.len() > 1 {
        let rows = images.iter().map(|image| (vec![image.path.clone()], image.anatomy.total));
        shown += &format!("{}\n", usage_table(&["Image"], rows, total));
    }
    let largest = images.iter().min_by_key(|image| Reverse(image.anatomy.logical_bytes)).expect("there is an image");
    if images.len() > 1 {
        shown += &format!("In the largest image, {}:\n", text::printable(&largest.path));
    }
    shown += &details(&largest.anatomy, top);
    shown + &answer::ending(notes, &[])
}

fn details(anatomy: &Anatomy, top: usize) -> String {
    let alone = Usage { duplicate_bytes: None, unchanged_bytes: None, ..anatomy.total };
    let file_name = |path: &str| path.rsplit('/').next().unwrap_or(path).to_owned();
    let regions = anatomy.regions.iter().map(|region| {
        (vec![file_name(&region.name), region.category.name().into(), format!("{:#x}", region.address)], region.usage)
    });
    let mut shown = usage_table(&["Largest regions", "Category", ">Address"], regions, alone) + "\n";
    let mut libraries: Vec<_> = anatomy.libraries.iter().map(|(path, usage)| (vec![file_name(path)], *usage)).collect();
    libraries.sort_by_key(|(_, usage)| Reverse(usage.bytes));
    if !libraries.is_empty() {
        let heading = format!("Libraries ({} of {})", top.min(libraries.len()), libraries.len());
        shown += &(usage_table(&[&heading], libraries.into_iter().take(top), alone) + "\n");
    }
    shown
}

/// Rows of labels and their usage, as shares of `total`, with a column for each comparison that `total` has.
fn usage_table(labels: &[&str], rows: impl Iterator<Item = (Vec<String>, Usage)>, total: Usage) -> String {
    let mut headings = [labels, &[">Size", ">Share", ">Zeros", ">gzip (est.)"]].concat();
    headings.extend(total.duplicate_bytes.map(|_| ">Duplicate"));
    headings.extend(total.unchanged_bytes.map(|_| ">Unchanged"));
    let rows = rows.map(|(mut row, usage)| {
        row.extend([text::bytes(usage.bytes), share(usage.bytes, total.bytes), text::bytes(usage.zero_bytes)]);
        row.push(text::bytes(usage.estimated_gzip_bytes));
        row.extend(total.duplicate_bytes.map(|_| text::known(usage.duplicate_bytes, text::bytes)));
        row.extend(total.unchanged_bytes.map(|_| text::known(usage.unchanged_bytes, text::bytes)));
        row
    });
    text::table(&headings, rows)
}
