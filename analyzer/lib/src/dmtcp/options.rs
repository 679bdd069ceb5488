//! Reads the options of `dmtcp_launch` and `dmtcp_restart` as those programs do. MANA's commands pass theirs on.

/// What an option sets. Of two that set the same, the later wins.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Setting {
    Gzip,
    Interval,
    Folder,
    /// Another that both programs take, such as the coordinator's port.
    Shared,
    /// One that only the program in question takes.
    Own,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Given<'a> {
    pub setting: Setting,
    /// The name, and the value if that is a word of its own.
    pub words: &'a [String],
}

impl Given<'_> {
    pub fn value(&self) -> &str {
        self.words.get(1).map_or_else(|| self.words[0].get(2..).unwrap_or_default(), String::as_str)
    }
}

/// What the option `name` sets, and how many words it has.
fn describe(name: &str, next: Option<&String>) -> (Setting, usize) {
    match name {
        // That of `dmtcp_restart` takes a level, and MANA's takes none.
        "--gdb" if next.is_some_and(|level| level.parse::<u32>().is_ok()) => (Setting::Own, 2),
        "--gzip" | "--no-gzip" => (Setting::Gzip, 1),
        "-i" | "--interval" => (Setting::Interval, 2),
        "-c" | "--ckptdir" => (Setting::Folder, 2),
        "-h" | "--coord-host" | "--host" | "-p" | "--coord-port" | "--port" | "--port-file" | "--coord-logfile"
        | "-t" | "--tmpdir" => (Setting::Shared, 2),
        "-j" | "--join" | "--join-coordinator" | "--new-coordinator" | "--any-coordinator" | "-q" | "--quiet" => {
            (Setting::Shared, 1)
        }
        "--ckpt-signal" | "--with-plugin" | "--debug-restart-pause" | "-r" | "--restartdir" => (Setting::Own, 2),
        _ => match name.as_bytes() {
            [b'-', b'i', b'0'..=b'9', ..] => (Setting::Interval, 1),
            [b'-', b'p', b'0'..=b'9', ..] => (Setting::Shared, 1),
            _ => (Setting::Own, 1),
        },
    }
}

/// The options at the start of `arguments`, and the rest: the user's program, or the images.
pub fn split(mut arguments: &[String]) -> (Vec<Given<'_>>, &[String]) {
    let mut options = Vec::new();
    while let Some(name) = arguments.first().filter(|word| word.len() > 1 && word.starts_with('-') && *word != "--") {
        let (setting, length) = describe(name, arguments.get(1));
        let (words, rest) = arguments.split_at(length.min(arguments.len()));
        options.push(Given { setting, words });
        arguments = rest;
    }
    (options, arguments)
}

/// The option among `arguments` that decides `setting`.
pub fn last(arguments: &[String], setting: Setting) -> Option<Given<'_>> {
    split(arguments).0.into_iter().rfind(|given| given.setting == setting)
}

/// The seconds between checkpoints that `arguments` ask for. Zero turns them off.
pub fn interval(arguments: &[String]) -> Option<u32> {
    last(arguments, Setting::Interval)?.value().parse().ok()
}
