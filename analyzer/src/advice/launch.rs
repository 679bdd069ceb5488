//! The line that starts a job with the settings that are advised.

use crate::model::{Checkpointer, paths};
use crate::{dmtcp, mana, text};

/// The options of `dmtcp_launch` and `mana_launch` that take the next word.
const WITH_VALUE: [&str; 13] = [
    "-h",
    "--coord-host",
    "-p",
    "--coord-port",
    "--port-file",
    "-i",
    "--interval",
    "--ckptdir",
    "--ckpt-signal",
    "--tmpdir",
    "--with-plugin",
    "--coord-logfile",
    "--checkpoint-dir",
];
/// Options that set the same thing.
const RIVALS: [[&str; 2]; 4] = [
    ["--gzip", "--no-gzip"],
    ["-i", "--interval"],
    ["--ckptdir", "--checkpoint-dir"],
    ["--ckpt-open-files", "--checkpoint-open-files"],
];

/// A `dmtcp_launch` line with these options, for the user to put their own command in.
pub fn launch_command(options: &str) -> String {
    [dmtcp::LAUNCH, options, "YOUR_COMMAND"].into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(" ")
}

/// What is `None` is left as the user has it.
#[derive(Default)]
pub struct Launch<'a> {
    pub gzip: Option<bool>,
    pub folder: Option<&'a str>,
    pub interval_s: Option<u32>,
    /// Further options, which take no value.
    pub flags: &'a [&'a str],
    /// The words that launched the job. Without them, the line has a blank to fill in.
    pub started: &'a [String],
}

impl Launch<'_> {
    pub fn command(&self, checkpointer: Checkpointer) -> String {
        let (launcher, blank): (_, &[_]) = match checkpointer {
            Checkpointer::Dmtcp => (dmtcp::LAUNCH, &[dmtcp::LAUNCH, "YOUR_COMMAND"]),
            Checkpointer::Mana => (mana::LAUNCH, &["mpirun", mana::LAUNCH, "YOUR_PROGRAM"]),
            // How the program is told is its own affair.
            Checkpointer::Application => return String::new(),
        };
        let is_launcher = |word: &&str| paths::base(word) == launcher;
        let started: Vec<_> = self.started.iter().map(String::as_str).collect();
        let words = if started.iter().any(is_launcher) { &started } else { blank };
        let (lead, mut rest) = words.split_at(words.iter().position(is_launcher).map_or(0, |place| place + 1));

        // MANA turns gzip off itself, and cannot restart from a compressed image.
        let gzip =
            self.gzip.filter(|_| checkpointer == Checkpointer::Dmtcp).map(|on| if on { "--gzip" } else { "--no-gzip" });
        let interval = self.interval_s.map(|seconds| seconds.to_string());
        let values = [("--ckptdir", self.folder), ("-i", interval.as_deref())]
            .into_iter()
            .filter_map(|(name, value)| Some([name, value?]));
        let advised: Vec<_> = gzip.into_iter().chain(values.flatten()).chain(self.flags.iter().copied()).collect();
        let is_replaced = |option: &str| {
            let option = if option.starts_with("-i") { "-i" } else { option };
            advised
                .iter()
                .any(|ours| *ours == option || RIVALS.iter().any(|pair| pair.contains(ours) && pair.contains(&option)))
        };
        let mut line = [lead, &advised].concat();
        while let Some(option) = rest.first().filter(|word| word.starts_with('-') && **word != "--") {
            let (own, after) = rest.split_at((1 + usize::from(WITH_VALUE.contains(option))).min(rest.len()));
            line.extend(own.iter().filter(|_| !is_replaced(option)));
            rest = after;
        }
        text::shell_line(line.iter().chain(rest))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_users_other_options_and_arguments_stay() {
        let advised = |typed: &str, checkpointer| {
            let started = &shlex::split(typed).unwrap();
            Launch { gzip: Some(false), interval_s: Some(60), started, ..Launch::default() }.command(checkpointer)
        };
        assert_eq!(
            advised("/sw/dmtcp_launch --gzip -p 77 --interval 5 -i7 mpiexec -n 2 ./app -i 'a b'", Checkpointer::Dmtcp),
            "/sw/dmtcp_launch --no-gzip -i 60 -p 77 mpiexec -n 2 ./app -i 'a b'"
        );
        assert_eq!(
            advised("mpirun -n 2 mana_launch -i 5 ./app", Checkpointer::Mana),
            "mpirun -n 2 mana_launch -i 60 ./app"
        );
        assert_eq!(advised("", Checkpointer::Dmtcp), "dmtcp_launch --no-gzip -i 60 YOUR_COMMAND");
    }
}
