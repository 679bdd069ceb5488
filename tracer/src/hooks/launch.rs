//! Rewrites the arguments and environment of a program that is about to start, so that tracing follows it.

use core::ffi::CStr;

use ckptrace_shared::programs::{base_name, is_among};
use ckptrace_shared::settings as names;

use super::remote;
use super::request::{Request, form};
use crate::environment::{self, PRELOAD};
use crate::foreign::{Reader, Strings};
use crate::sys::{self, Scratch};
use crate::text::{Text, value_of};
use crate::{lineage, settings, symbols};

/// Room for the settings and the library's path, each escaped for a shell, and the lineage.
const OWN_TEXT_BYTES: usize = 32 << 10;
/// Entries that a list may gain, with its closing null.
const OWN_ENTRIES: usize = 16;

pub struct Launch<'a> {
    pub request: Request<'a>,
    /// To be tried first: the same, by way of the restart observer.
    pub observed: Option<Request<'a>>,
    scratch: Scratch,
}

/// A list of strings such as `argv`. The memory is zeroed, so it is always closed.
struct List<'a> {
    words: &'a mut [[u8; 8]],
    length: usize,
}

impl<'a> List<'a> {
    fn take_from(memory: &mut &'a mut [u8], entries: usize) -> Option<Self> {
        Some(Self { words: memory.split_off_mut(..8 * (entries + OWN_ENTRIES))?.as_chunks_mut().0, length: 0 })
    }

    #[inline(never)]
    fn push(&mut self, string: &CStr) {
        if let Some([word, _, ..]) = self.words.get_mut(self.length..) {
            *word = (string.as_ptr() as usize).to_ne_bytes();
            self.length += 1;
        }
    }

    fn address(&self) -> usize {
        self.words.as_ptr() as usize
    }
}

impl<'a> Launch<'a> {
    /// `lists` is the place of `argv`, which `envp` follows. `heir` is as for [`lineage::write_entry`]. `None` leaves
    /// the call as it is.
    pub fn prepare(request: &Request<'a>, program: &CStr, lists: usize, heir: u32) -> Option<Self> {
        let arguments = Reader::wary().strings(request.argument(lists))?;
        let variables = Reader::wary().strings(request.argument(lists + 1))?;
        let name = base_name(program.to_bytes());
        let remote_command = is_among(name, "ssh rsh").then(|| remote::find_command(arguments)).flatten();
        let copied_bytes = variables.variable(PRELOAD).map_or(0, <[u8]>::len)
            + remote_command.map_or(0, |command| command.before.len() + command.rest.len());
        let list_bytes = 8 * (arguments.count() + variables.count() + 2 * OWN_ENTRIES);

        let mut scratch = Scratch::new(list_bytes + copied_bytes + OWN_TEXT_BYTES).ok()?;
        let mut memory = scratch.bytes();
        let mut new_arguments = List::take_from(&mut memory, arguments.count())?;
        let mut new_variables = List::take_from(&mut memory, variables.count())?;
        let mut text = Text::new(memory);
        let library = symbols::own_object()?.path();
        write_environment(&mut new_variables, &mut text, variables, library, heir)?;

        let (mut request, mut observed) = (*request, None);
        *request.arguments.get_mut(lists + 1)? = new_variables.address();
        if let Some(command) = remote_command
            && let Some(rewritten) = command.with_variables(&mut text, library)
        {
            let replace = |(index, argument)| if index == command.index { rewritten } else { argument };
            arguments.iter().enumerate().map(replace).for_each(|argument| new_arguments.push(argument));
            *request.arguments.get_mut(lists)? = new_arguments.address();
        } else if let Some(observer) = settings::get().value(names::OBSERVER)
            && name == b"mtcp_restart"
            && heir != 0
            && !request.slot.has(form::AT)
        {
            let words = [c"ckptrace", c"observe", c"--", program].into_iter().chain(arguments.iter().skip(1));
            words.for_each(|argument| new_arguments.push(argument));
            let arguments = [observer.as_ptr() as usize, new_arguments.address(), new_variables.address(), 0, 0, 0];
            observed = Some(Request { arguments, ..request });
        }
        Some(Self { request, observed, scratch })
    }

    pub fn memory(&self) -> (usize, usize) {
        self.scratch.range()
    }
}

/// Keeps what the program chose, and adds what tracing needs. A program that was to run without it will not see it.
fn write_environment(list: &mut List, text: &mut Text, given: Strings, library: &CStr, heir: u32) -> Option<()> {
    let preloads = given.variable(PRELOAD);
    let is_tracer = |preload: &[u8]| base_name(preload) == base_name(library.to_bytes());
    let has_tracer = preloads.unwrap_or_default().split(|byte| b": ".contains(byte)).any(is_tracer);
    // In a container or a chroot the loader would complain of a library that is not there.
    let adds_tracer = !has_tracer && sys::may_access(libc::AT_FDCWD, library, libc::R_OK);
    if !has_tracer && !adds_tracer {
        given.iter().for_each(|entry| list.push(entry));
        return Some(());
    }
    let directory = given.variable(names::DIR.as_bytes());
    let replaces_directory = directory.is_none_or(environment::is_inherited_directory);
    for entry in given.iter() {
        let sets = |name: &[u8]| value_of(entry.to_bytes(), name).is_some();
        if adds_tracer && sets(PRELOAD) {
            list.push(preload_entry(text, value_of(entry.to_bytes(), PRELOAD), library)?);
        } else if !(sets(names::LINEAGE.as_bytes()) || replaces_directory && sets(names::DIR.as_bytes())) {
            list.push(entry);
        }
    }
    if adds_tracer && preloads.is_none() {
        list.push(preload_entry(text, None, library)?);
    }
    // The directory is first among the settings. The others were cleared only if it was.
    let count = if directory.is_none() { usize::MAX } else { replaces_directory.into() };
    settings::get().entries().take(count).for_each(|entry| list.push(entry));
    lineage::write_entry(text, heir, adds_tracer);
    list.push(text.split_off()?);
    Some(())
}

fn preload_entry<'a>(text: &mut Text<'a>, others: Option<&[u8]>, library: &CStr) -> Option<&'a CStr> {
    text.push(PRELOAD).push(b"=");
    if let Some(others) = others {
        text.push(others).push(b":");
    }
    text.push(library.to_bytes()).split_off()
}
