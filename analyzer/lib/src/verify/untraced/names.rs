//! What the name of a file or folder tells: its words, its numbers, and whether it is temporary.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use crate::{paths, text};

/// These may also start or end a longer word.
const CHECKPOINT_STEMS: &str = "checkpoint checkpoints checkpt chkpt ckpt ckpts restart restarts";
const CHECKPOINT_WORDS: &str = "chk cpt rst wrfrst";
const STEP_WORDS: &str = "step steps globalstep epoch ep iter iteration it cycle batch timestep generation";
const RANK_WORDS: &str = "rank proc process processor pe cpu node worker task shard part domain tp pp dp mp";
/// Their numbers are part of a name, as in h5, or tell one job from another.
const FIXED_WORDS: &str = "h hdf nc bp fp bf v version run job exp experiment trial seed replica";
const PART_WORDS: &str = "model weights params optimizer optim opt scheduler scaler rng trainer ema";
const STATE_WORDS: &str = "state states save saved";
const LATEST_WORDS: &str = "last latest final";
const OLDER_WORDS: &str = "prev previous old bak backup";
const COPY_WORDS: &str = "best new prev previous old bak backup";
const OUTPUT_WORDS: &str = "snapshot snap dump";
const INPUT_WORDS: &str = "input inputs mesh grid log logs init initial dataset datasets pretrained forcing config";
const LOG_ENDINGS: &str = "log out err";
const DOCUMENT_ENDINGS: &str = "txt md csv tsv json jsonl yaml yml toml ini cfg conf xml html in inp mdp lock sh slurm \
                                sbatch py pyc ipynb c h cpp f f90 rs o so png jpg svg pdf trace mana";
const MODEL_ENDINGS: &str = "pt pth safetensors keras";
const TEMPORARY_ENDINGS: &str = "tmp temp part partial incomplete";
const ORBAX_TEMPORARY: &str = ".orbax-checkpoint-tmp";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Step,
    /// After a word such as "ckpt". It is mostly a step, but may be a rank.
    Saved,
    Rank,
    /// The 4 in "1-of-4".
    Total,
    Date,
    Fixed,
    Bare,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Number {
    pub role: Role,
    pub value: u64,
}

#[derive(Clone, Debug, Default)]
pub struct Name {
    /// What it is called once it is finished.
    pub finished: String,
    pub is_temporary: bool,
    pub numbers: Vec<Number>,
    words: Vec<String>,
}

fn is_in(list: &str, word: &str) -> bool {
    list.split(' ').any(|listed| listed == word)
}

fn is_checkpoint_word(word: &str) -> bool {
    is_in(CHECKPOINT_WORDS, word)
        || CHECKPOINT_STEMS.split(' ').any(|stem| word.ends_with(stem) || stem.len() > 5 && word.starts_with(stem))
}

fn words_of(text: &str) -> impl DoubleEndedIterator<Item = String> {
    text.split(|c: char| !c.is_ascii_alphabetic()).filter(|word| !word.is_empty()).map(str::to_ascii_lowercase)
}

impl Name {
    pub fn of(path: &Path) -> Self {
        Self::new(&text::from_bytes(path.file_name().map(OsStr::as_bytes).unwrap_or_default()))
    }

    pub fn new(name: &str) -> Self {
        let finished = finished(name).unwrap_or_else(|| name.into());
        let (numbers, words) = (numbers_of(&finished), words_of(&finished).collect());
        Self { is_temporary: finished != name, finished, numbers, words }
    }

    pub fn has(&self, role: Role) -> bool {
        self.numbers.iter().any(|number| number.role == role)
    }

    pub fn is_numbered(&self) -> bool {
        [Role::Step, Role::Saved, Role::Date, Role::Bare].into_iter().any(|role| self.has(role))
    }

    pub fn is_only_a_number(&self) -> bool {
        self.words.is_empty() && !self.numbers.is_empty()
    }

    fn says(&self, list: &str) -> bool {
        self.words.iter().any(|word| is_in(list, word))
    }

    pub fn says_checkpoint(&self) -> bool {
        self.words.iter().any(|word| is_checkpoint_word(word)) && !self.says("readme")
    }

    pub fn says_input(&self) -> bool {
        self.says(INPUT_WORDS)
    }

    pub fn says_latest(&self) -> bool {
        self.says(LATEST_WORDS)
    }

    pub fn says_older(&self) -> bool {
        self.says(OLDER_WORDS)
    }

    /// Whether it names one checkpoint by itself, as "last" does, and "checkpoints" or "model" do not.
    pub fn says_one_save(&self) -> bool {
        let is_singular = |word: &String| is_checkpoint_word(word) && !word.ends_with('s');
        self.words.iter().any(is_singular) || self.says_latest() || self.says(COPY_WORDS)
    }

    /// What a checkpoint and its older copy have in common.
    pub fn without_age(&self) -> (Vec<&String>, Vec<u64>) {
        let words = self.words.iter().filter(|word| !is_in(OLDER_WORDS, word));
        (words.collect(), self.numbers.iter().map(|number| number.value).collect())
    }

    pub fn says_part(&self) -> bool {
        self.says(PART_WORDS)
    }

    pub fn says_state(&self) -> bool {
        self.says_part() || self.says(STATE_WORDS)
    }

    /// Whether it hints at one save among others.
    pub fn says_save(&self) -> bool {
        self.says_state() || self.says(COPY_WORDS) || self.says(OUTPUT_WORDS) || is_in(MODEL_ENDINGS, &self.ending())
    }

    /// The words that tell a copy from the checkpoint of the same step.
    pub fn copy_words(&self) -> String {
        self.words.iter().filter(|word| is_in(COPY_WORDS, word)).map(String::as_str).collect()
    }

    /// The words that all parts of one checkpoint share, as "best" in best_model.pt and best_optimizer.pt.
    pub fn shared_words(&self) -> String {
        let stem =
            self.finished.rsplit_once('.').filter(|it| !is_in(COPY_WORDS, it.1)).map_or(&*self.finished, |it| it.0);
        words_of(stem)
            .filter(|word| ![PART_WORDS, STATE_WORDS, RANK_WORDS, "of"].iter().any(|it| is_in(it, word)))
            .collect()
    }

    pub fn is_log(&self) -> bool {
        is_in(LOG_ENDINGS, &self.ending())
    }

    /// Text, source code, a picture or the like.
    pub fn is_document(&self) -> bool {
        self.is_log() || is_in(DOCUMENT_ENDINGS, &self.ending())
    }

    /// Whether it has a hash in it, and so differs in each checkpoint.
    pub fn is_random(&self) -> bool {
        self.finished
            .split(|c: char| !c.is_ascii_hexdigit() && c != '-')
            .any(|run| run.len() >= 16 && run.bytes().any(|byte| byte.is_ascii_alphabetic()))
    }

    /// The last extension, but for those of compression and rotation.
    fn ending(&self) -> String {
        let is_added = |part: &&str| *part == "gz" || part.bytes().all(|byte| byte.is_ascii_digit());
        let extensions = self.finished.split_once('.').unwrap_or_default().1;
        extensions.rsplit('.').find(|part| !is_added(part)).unwrap_or_default().to_ascii_lowercase()
    }

    /// The finished name, with what `replacement` gives for a number in its place.
    pub fn with_numbers(&self, replacement: impl Fn(usize, Number) -> Option<String>) -> String {
        let part = |(place, part): (usize, &str)| match place % 2 {
            1 => replacement(place / 2, self.numbers[place / 2]).unwrap_or_else(|| part.into()),
            _ => part.into(),
        };
        paths::around_numbers(&self.finished).enumerate().map(part).collect()
    }

    /// What the names of one series have in common.
    pub fn shape(&self) -> String {
        self.with_numbers(|_, number| (number.role != Role::Fixed).then(|| "*".into()))
    }

    /// What the names of all ranks have in common.
    pub fn without_ranks(&self) -> String {
        self.with_numbers(|_, number| (number.role == Role::Rank).then(|| "*".into()))
    }
}

/// `None` unless `name` is temporary. It is empty if it gives no hint of the final name.
fn finished(name: &str) -> Option<String> {
    if let Some((start, _)) = name.split_once(ORBAX_TEMPORARY) {
        return Some(start.into());
    }
    // The tempfile crate, which safetensors uses, adds six random characters.
    if name
        .strip_prefix(".tmp")
        .is_some_and(|rest| rest.len() == 6 && rest.bytes().all(|it| it.is_ascii_alphanumeric()))
    {
        return Some(String::new());
    }
    if let Some((start, ending)) = name.rsplit_once('.')
        && is_in(TEMPORARY_ENDINGS, ending)
    {
        return Some(start.into());
    }
    // Elsewhere, "temp" may be a temperature, and "part" one of several.
    let is_separator = |c: char| matches!(c, '.' | '_' | '-');
    name.match_indices("tmp").find_map(|(at, _)| match (&name[..at], &name[at + 3..]) {
        ("" | ".", rest) => rest.strip_prefix(is_separator).map(String::from),
        (start, rest) => {
            let is_id = rest.chars().all(|c| c.is_ascii_digit() || is_separator(c));
            let start = start.strip_suffix(is_separator).filter(|_| is_id || rest.starts_with(is_separator))?;
            Some(format!("{start}{}", if is_id { "" } else { rest }))
        }
    })
}

fn numbers_of(name: &str) -> Vec<Number> {
    let parts: Vec<_> = paths::around_numbers(name).collect();
    let part = |place: usize| parts.get(place).copied().unwrap_or_default();
    let mut numbers: Vec<Number> = Vec::new();
    for place in (1..parts.len()).step_by(2) {
        let (before, after) = (part(place - 1), part(place + 1));
        let word = words_of(before).next_back().unwrap_or_default();
        let starts_date = [part(place), part(place + 2), part(place + 4)].map(str::len) == [4, 2, 2] && after == "-";
        let last_role = numbers.last().map(|last| last.role);
        let is_in_date = last_role == Some(Role::Date) && is_in("- _ : T", before);
        let role = match &*word {
            _ if starts_date || is_in_date => Role::Date,
            word if after == "-of-" && !is_in(STEP_WORDS, word) => Role::Rank,
            _ if before == "-of-" && last_role == Some(Role::Rank) => Role::Total,
            // Only a number that is joined to its letter is part of an extension or a version.
            word if is_in(FIXED_WORDS, word)
                && (word.len() > 2 && word != "hdf" || before.ends_with(char::is_alphabetic)) =>
            {
                Role::Fixed
            }
            word if is_in(STEP_WORDS, word) => Role::Step,
            word if is_in(RANK_WORDS, word) => Role::Rank,
            word if is_checkpoint_word(word) => Role::Saved,
            _ => Role::Bare,
        };
        numbers.push(Number { role, value: part(place).parse().unwrap_or(u64::MAX) });
    }
    numbers
}

#[cfg(test)]
mod tests {
    use super::Role::*;
    use super::*;

    #[test]
    fn a_temporary_name_gives_the_final_one() {
        for name in
            ["a_1.pt.tmp", "a_1.pt.part", "a_1.tmp.pt", "a_1_tmp.pt", "a_1.pt.tmp.4711", "tmp-a_1.pt", ".tmp_a_1.pt"]
        {
            assert_eq!(finished(name).as_deref(), Some("a_1.pt"), "{name}");
        }
        assert_eq!(finished("7.orbax-checkpoint-tmp-12").as_deref(), Some("7"));
        assert_eq!(finished(".tmpAb3dEf").as_deref(), Some(""));
        for name in ["temp_300.h5", "state.part0002.cpt", "tmpl.h5", "atmp.h5", "a_tmpl.h5", "tmp"] {
            assert_eq!(finished(name), None, "{name}");
        }
    }

    #[test]
    fn the_word_before_a_number_gives_its_role() {
        for (name, roles) in [
            ("epoch=3-step=40.ckpt", &[Step, Step][..]),
            ("ckpt_10_rank2.h5", &[Saved, Rank, Fixed]),
            ("model-00001-of-00002.safetensors", &[Rank, Total]),
            ("wrfrst_d01_2026-01-02_06:00", &[Bare, Date, Date, Date, Date, Date]),
            ("run_3.h5.10", &[Fixed, Fixed, Bare]),
            ("epoch-3-of-10.pt", &[Step, Bare]),
            ("v_10.npy", &[Bare]),
        ] {
            assert_eq!(Name::new(name).numbers.iter().map(|it| it.role).collect::<Vec<_>>(), roles, "{name}");
        }
    }
}
