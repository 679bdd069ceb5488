//! Looks for signs that a save did not finish: a temporary name, or files that it lacks.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::listing::{File, Origin};
use super::names::{Name, Role};
use super::saves::Save;
use crate::verify::check::{CheckName, Checks, Judgement, doubt, fail};
use crate::{formats, paths, text};

/// A name may claim any number of files.
const MOST_MISSING_NAMED: usize = 1000;

/// How many files of each shape a checkpoint has.
type Census = BTreeMap<PathBuf, usize>;

/// `saves` come newest first, and `all` has the checks of each.
pub fn check(saves: &[Save], all: &mut [Checks]) {
    let mut series = BTreeMap::<_, Vec<_>>::new();
    for (place, (save, checks)) in saves.iter().zip(&mut *all).enumerate().rev() {
        check_names(save, checks);
        check_totals(save, checks);
        if save.files.is_empty() {
            checks.fail(CheckName::Complete, &save.folder, "It holds none of a checkpoint's files.");
        } else if !checks.has_failure() {
            series.entry(&save.series).or_default().push((place, census(save)));
        }
    }
    for members in series.values() {
        compare(members, saves, all);
    }
    for (save, checks) in saves.iter().zip(all).filter(|(_, checks)| !checks.has_failure()) {
        check_ranks(save, checks);
    }
}

fn check_names(save: &Save, checks: &mut Checks) {
    const UNFINISHED: &str = "It still has a temporary name, so the save did not finish. If the job still runs, wait.";
    // The folder above a file that is a checkpoint by itself may be the user's own, such as one from mktemp.
    let name = Name::of(&save.folder);
    let is_draft = save.own_folder.is_some() || name.says_one_save() || name.has(Role::Step) || name.is_only_a_number();
    if name.is_temporary && is_draft {
        checks.judge(CheckName::NoTemp, &save.folder, fail(UNFINISHED));
    }
    for file in &save.files {
        let within = file.path.ancestors().take_while(|&path| path != save.folder);
        for (path, name) in within.map(|path| (path, Name::of(path))).filter(|it| it.1.is_temporary) {
            let is_beside =
                save.own_folder.is_some() && !name.finished.is_empty() && path.with_file_name(&name.finished).exists();
            let again =
                "It has a temporary name, beside the finished one. A later save may have begun to replace these files.";
            checks.judge(CheckName::NoTemp, path, if is_beside { doubt(again) } else { fail(UNFINISHED) });
        }
    }
}

/// A name such as model-00001-of-00004 says how many there are.
fn check_totals(save: &Save, checks: &mut Checks) {
    let mut seen = BTreeSet::new();
    for file in save.files.iter().filter(|file| !file.name.is_temporary) {
        let Some(at) = file.name.numbers.iter().skip(1).position(|number| number.role == Role::Total) else { continue };
        if !seen.insert((file.folder(), file.name.without_ranks())) {
            continue;
        }
        let total = file.name.numbers[at + 1].value;
        let first = u64::from(!sibling(file, at, 0).exists());
        let is_missing = |path: &PathBuf| !path.exists();
        let missing = (first..total.saturating_add(first)).map(|value| sibling(file, at, value)).filter(is_missing);
        for path in missing.take(MOST_MISSING_NAMED) {
            checks.fail(CheckName::Complete, &path, format!("It is missing: the names say that there are {total}."));
        }
    }
}

/// The path of `file` with `value` for its number at `place`.
fn sibling(file: &File, place: usize, value: u64) -> PathBuf {
    let digits = paths::around_numbers(&file.name.finished).nth(2 * place + 1).unwrap_or_default();
    let width = if digits.starts_with('0') { digits.len() } else { 1 };
    file.path.with_file_name(file.name.with_numbers(|at, _| (at == place).then(|| format!("{value:0width$}"))))
}

/// A gap among the ranks shows even in a lone checkpoint.
fn check_ranks(save: &Save, checks: &mut Checks) {
    let mut families = BTreeMap::<_, (&File, BTreeSet<u64>)>::new();
    for &file in save.files.iter().filter(|file| file.origin != Origin::Named && is_counted(file)) {
        for (place, number) in file.name.numbers.iter().enumerate().filter(|it| it.1.role == Role::Rank) {
            families.entry((sibling(file, place, 0), place)).or_insert((file, BTreeSet::new())).1.insert(number.value);
        }
    }
    for ((_, place), (file, ranks)) in families {
        let gap = (1..ranks.last().copied().unwrap_or(0)).find(|rank| !ranks.contains(rank));
        if let Some(rank) = gap {
            let detail = "It is missing, though a higher rank has its file.";
            checks.judge(CheckName::Complete, &sibling(file, place, rank), doubt(detail));
        }
    }
}

/// Logs and random names vary from save to save. Some files say themselves how many there are, or have an index.
fn is_counted(file: &File) -> bool {
    let File { name, path, .. } = file;
    let is_of_dcp = formats::is_dcp_data(path) || name.finished == formats::DCP_INDEX;
    !(name.is_log() || name.is_random() || name.is_temporary || name.has(Role::Total) || is_of_dcp)
}

fn census(save: &Save) -> Census {
    let mut census = Census::new();
    save.files.iter().filter(|it| is_counted(it)).for_each(|it| *census.entry(save.shape_of(it)).or_default() += 1);
    census
}

fn lacks<'a>(census: &'a Census, model: &'a Census) -> impl Iterator<Item = (&'a Path, usize, usize)> {
    let counts = model.iter().map(|(shape, &all)| (&**shape, census.get(shape).copied().unwrap_or(0), all));
    counts.filter(|(_, has, all)| has < all)
}

/// `members` are the places and files of one series, the oldest first.
fn compare(members: &[(usize, Census)], saves: &[Save], all: &mut [Checks]) {
    // For each kind of checkpoint: the files that all have had so far, and those of the last one if it lacked some.
    let mut kinds: Vec<(&Census, Option<&Census>)> = Vec::new();
    let mut kind_of = BTreeMap::<&Path, usize>::new();
    for (index, (place, census)) in members.iter().enumerate() {
        let (save, checks) = (&saves[*place], &mut all[*place]);
        let known = census.keys().find_map(|shape| kind_of.get(&**shape).copied());
        let Some(kind) = known.or((save.own_folder.is_some() && !kinds.is_empty()).then_some(0)) else {
            // The oldest may be half deleted. Only later ones show that.
            let next =
                members.get(index + 1).map(|next| lacks(census, &next.1).filter(|it| it.1 > 0).collect::<Vec<_>>());
            report(save, next.into_iter().flatten(), "the next checkpoint has", doubt, checks);
            if checks.doubts() == 0 {
                kind_of.extend(census.keys().map(|shape| (&**shape, kinds.len())));
                kinds.push((census, None));
            }
            continue;
        };
        let (model, last_short) = kinds[kind];
        kinds[kind] = if lacks(census, model).next().is_none() {
            (model, None)
        } else if last_short == Some(census) {
            // Twice the same files may be a job that now has fewer ranks.
            report(save, lacks(census, model), "all but the last of the earlier checkpoints have", doubt, checks);
            (census, None)
        } else {
            report(save, lacks(census, model), "the earlier checkpoints have", fail, checks);
            (model, Some(census))
        };
    }
}

fn report<'a>(
    save: &Save,
    lacking: impl Iterator<Item = (&'a Path, usize, usize)>,
    others: &str,
    judgement: fn(String) -> Judgement,
    checks: &mut Checks,
) {
    for (shape, has, all) in lacking {
        let detail = match all {
            1 => format!("It is missing, though {others} one."),
            _ => format!(
                "This checkpoint has {}, but {others} {}.",
                text::counted(has as u64, "such file"),
                text::count(all as u64)
            ),
        };
        checks.judge(CheckName::Complete, &save.folder.join(shape), judgement(detail));
    }
}
