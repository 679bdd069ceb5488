//! Plays lists traced and untraced, and cuts one on which the two differ down to the calls that matter.

use std::fs;

use super::lists::List;
use crate::support::Sandbox;

pub struct Referee(Sandbox);

/// What a list's two runs observed.
pub struct Logs {
    pub untraced: String,
    traced: String,
}

impl Logs {
    pub fn differ(&self) -> bool {
        self.untraced != self.traced
    }

    fn same_lines(&self) -> impl Iterator<Item = &str> {
        self.untraced.lines().zip(self.traced.lines()).take_while(|(a, b)| a == b).map(|(line, _)| line)
    }

    /// The lines of each from the first on which they differ.
    pub fn difference(&self) -> String {
        let same = self.same_lines().count();
        let excerpt = |log: &str| log.lines().skip(same).take(2).map(str::trim).collect::<Vec<_>>().join("; ");
        format!("  untraced: {}\n  traced:   {}", excerpt(&self.untraced), excerpt(&self.traced))
    }
}

impl Referee {
    pub fn new() -> Self {
        let sandbox = Sandbox::new();
        let home = format!("-DHOME_FOLDER=\"{}\"", sandbox.dir.display());
        sandbox.compile("odd_calls/referee.c", &[&home]);
        // The player looks up its functions by name, and before glibc 2.34 those of aio are in librt.
        sandbox.compile("odd_calls/player.c", &[&home, "-rdynamic", "-ldl", "-Wl,--no-as-needed", "-lrt"]);
        sandbox.compile("stand_ins.c", &["-shared", "-o", "empty.so"]);
        sandbox.shell(r#"mkdir arena trace; cp "$(eval "$(ckptrace env -o trace)"; echo "$LD_PRELOAD")" tracer.so"#);
        Self(sandbox)
    }

    pub fn play(&self, lists: &[List]) -> Vec<Logs> {
        let folder = self.0.path("lists");
        fs::create_dir(&folder).unwrap();
        let save = |(index, list): (usize, &List)| {
            let name = format!("lists/{index}{}", if list.is_cleared { "-cleared" } else { "" });
            self.0.write(&name, list.calls.join("\n"));
            name
        };
        let names: Vec<_> = lists.iter().enumerate().map(save).collect();
        self.0.job(&[], r#"./referee "$PWD"/lists/*"#);
        let log = |name: &str, side: &str| self.0.read(&format!("{name}.{side}"));
        let logs = names.iter().map(|name| Logs { untraced: log(name, "untraced"), traced: log(name, "traced") });
        let logs = logs.collect();
        fs::remove_dir_all(folder).unwrap();
        logs
    }

    /// Leaves out ever shorter runs of calls, for as long as the two runs still differ.
    pub fn shrink(&self, mut list: List, mut logs: Logs) -> (List, Logs) {
        // Most often the last call that both began is enough.
        let begun = logs.same_lines().filter(|line| !line.starts_with(' ')).count().min(list.calls.len());
        let guesses = [begun.saturating_sub(1), 0].map(|start| List { calls: list.calls[start..begun].into(), ..list });
        if let Some(guess) = guesses.iter().cloned().zip(self.play(&guesses)).find(|(_, logs)| logs.differ()) {
            (list, logs) = guess;
        }
        let mut length = list.calls.len().div_ceil(2);
        while length > 0 {
            let without = |start: usize| {
                let mut shorter = list.clone();
                shorter.calls.drain(start..list.calls.len().min(start + length));
                shorter
            };
            let candidates: Vec<_> = (0..list.calls.len()).step_by(length).map(without).collect();
            let outcomes = if candidates.is_empty() { Vec::new() } else { self.play(&candidates) };
            match candidates.into_iter().zip(outcomes).rfind(|(_, logs)| logs.differ()) {
                Some(shorter) => (list, logs) = shorter,
                None => length /= 2,
            }
        }
        (list, logs)
    }
}
