//! The line that starts a job with the settings that are advised.

use crate::model::Checkpointer;
use crate::{dmtcp, mana, text};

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
}

impl Launch<'_> {
    pub fn command(&self, checkpointer: Checkpointer) -> String {
        let gzip = self.gzip.map(|gzip| if gzip { "--gzip" } else { "--no-gzip" }.to_owned());
        let folder = self.folder.map(|folder| format!("--ckptdir {}", text::shell_word(folder)));
        let options = [gzip, folder, self.interval_s.map(|seconds| format!("-i {seconds}"))].into_iter();
        match checkpointer {
            Checkpointer::Dmtcp => launch_command(&options.flatten().collect::<Vec<_>>().join(" ")),
            // How the program is told is its own affair.
            Checkpointer::Application => String::new(),
            // It turns gzip off itself, and cannot restart from a compressed image.
            Checkpointer::Mana => {
                let options: String = options.skip(1).flatten().map(|option| option + " ").collect();
                format!("mpirun {} {options}YOUR_PROGRAM", mana::LAUNCH)
            }
        }
    }
}
