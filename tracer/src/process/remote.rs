//! Carries tracing to other nodes. ssh passes on no variables, so they are put in the command that it runs there.

use core::ffi::CStr;

use ckptrace_shared::programs::{base_name, is_among};

use super::environment::PRELOAD;
use super::settings;
use crate::os::foreign::Strings;
use crate::os::text::Text;

/// Only the programs that start a job's processes: any other use of ssh is left alone.
const STARTERS: &str = "dmtcp_launch dmtcp_restart hydra_pmi_proxy hydra_bstrap_proxy pmi_proxy mpispawn orted prted";
const OPTIONS_WITH_VALUE: &[u8] = b"BbcDEeFIiJLlmOoPpQRSWw";

/// The argument of ssh in which a starter is run, split where its command begins.
#[derive(Clone, Copy)]
pub struct RemoteCommand<'a> {
    pub index: usize,
    pub before: &'a [u8],
    pub rest: &'a [u8],
}

pub fn find_command(arguments: Strings) -> Option<RemoteCommand> {
    let (mut is_value, mut has_host) = (false, false);
    let mut words = arguments.iter().map(CStr::to_bytes).enumerate().skip(1).skip_while(|(_, word)| match word {
        _ if core::mem::take(&mut is_value) => true,
        [b'-', letters @ ..] => {
            is_value =
                letters.iter().position(|letter| OPTIONS_WITH_VALUE.contains(letter)) == letters.len().checked_sub(1);
            true
        }
        _ => !core::mem::replace(&mut has_host, true),
    });
    let mut starts_a_command = true;
    words.find_map(|(index, word)| {
        let after_semicolons = (1..word.len()).filter(|&place| word.get(place - 1) == Some(&b';'));
        let starts = starts_a_command.then_some(0).into_iter().chain(after_semicolons);
        starts_a_command = word.trim_ascii_end().ends_with(b";");
        let rest = starts.filter_map(|start| starter_at(word.get(start..)?)).next()?;
        Some(RemoteCommand { index, before: word.strip_suffix(rest)?, rest })
    })
}

/// `line` from where `env` may stand, if the line runs a starter.
fn starter_at(line: &[u8]) -> Option<&[u8]> {
    let line = line.trim_ascii_start();
    let line = line.strip_prefix(b"exec ").unwrap_or(line);
    let command = line.strip_prefix(b"/bin/sh -c ").unwrap_or(line);
    let mut words = command.split(|byte| b" '\"".contains(byte)).filter(|word| !word.is_empty()).map(base_name);
    let is_starter = |word| is_among(word, STARTERS);
    // MVAPICH puts `env` and many variables first.
    let first = words.next()?;
    (is_starter(first) || (first == b"env" && words.any(is_starter))).then_some(line)
}

impl RemoteCommand<'_> {
    /// `None` if a value has a line break, which no quoting gets past every shell.
    pub fn with_variables<'a>(&self, text: &mut Text<'a>, library: &CStr) -> Option<&'a CStr> {
        text.push(self.before).push(b"env ").push(PRELOAD).push(b"=");
        let mut is_safe = true;
        for word in [library].into_iter().chain(settings::get().entries()) {
            for &byte in word.to_bytes() {
                is_safe &= byte != b'\n';
                let is_plain = byte.is_ascii_alphanumeric() || b"/._-=".contains(&byte) || !byte.is_ascii();
                text.push(if is_plain { b"" } else { b"\\" }).push(&[byte]);
            }
            text.push(b" ");
        }
        text.push(self.rest).split_off().filter(|_| is_safe)
    }
}
