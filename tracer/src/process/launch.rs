//! Rewrites the arguments and environment of a program that is about to start, so that tracing follows it.

use core::ffi::CStr;

use ckptrace_shared::programs::{GZIP_STAND_IN, base_name, is_among};
use ckptrace_shared::settings as names;
use ckptrace_shared::several_nodes::{PLUGINS_VARIABLE, place_for_plugin, plugin_among};

use super::environment::{self, PRELOAD};
use super::{gzip, lineage, mana, remote, settings};
use crate::os::foreign::{Reader, Strings};
use crate::os::memory::Mapping;
use crate::os::text::{Text, value_of};
use crate::os::{file, symbols, task};

/// Room for the settings and the library's path, each escaped for a shell, and the lineage.
const OWN_TEXT_BYTES: usize = 32 << 10;
/// Entries that a list may gain, with its closing null.
const OWN_ENTRIES: usize = 16;

/// The addresses that a call takes to start a program.
#[derive(Clone, Copy)]
pub struct Command {
    /// `None` for the program that the call names.
    pub other_program: Option<usize>,
    pub arguments: usize,
    pub variables: usize,
}

impl Command {
    /// Whether the kernel will take it, whatever the program's path and interpreter.
    pub fn surely_fits(&self) -> bool {
        const LONGEST_STRING: usize = 128 << 10;
        let mut total = 2 * libc::PATH_MAX as usize;
        for strings in [self.arguments, self.variables].into_iter().filter_map(|list| Reader::wary().strings(list)) {
            for length in strings.iter().map(CStr::count_bytes) {
                if length >= LONGEST_STRING {
                    return false;
                }
                total += length + 1 + size_of::<usize>();
            }
        }
        total <= task::room_for_arguments()
    }
}

pub struct Launch {
    pub command: Command,
    /// To be tried first: the `ckptrace` binary, as the restart observer or in place of gzip.
    pub preferred: Option<Command>,
    mapping: Mapping,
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

impl Launch {
    /// `heir` is as for [`lineage::write_entry`]. `None` leaves the call as it is.
    #[inline(never)]
    pub fn prepare(program: &CStr, given: Command, heir: u32) -> Option<Self> {
        let arguments = Reader::wary().strings(given.arguments)?;
        let variables = Reader::wary().strings(given.variables)?;
        let name = base_name(program.to_bytes());
        let remote_command = is_among(name, "ssh rsh").then(|| remote::find_command(arguments)).flatten();
        let displaced_plugin = displaced_plugin(name, arguments, variables);
        let other_plugins = displaced_plugin.and_then(|(index, _)| arguments.get(index)).unwrap_or_default().to_bytes();
        let copied_bytes = variables.variable(PRELOAD).map_or(0, <[u8]>::len)
            + other_plugins.len()
            + remote_command.map_or(0, |command| command.before.len() + command.rest.len());
        let list_bytes = 8 * (arguments.count() + variables.count() + 2 * OWN_ENTRIES);

        let mut mapping = Mapping::new(list_bytes + copied_bytes + OWN_TEXT_BYTES).ok()?;
        let mut memory = mapping.bytes();
        let mut new_arguments = List::take_from(&mut memory, arguments.count())?;
        let mut new_variables = List::take_from(&mut memory, variables.count())?;
        let mut text = Text::new(memory);
        let library = symbols::tracer()?.path();
        let restores_under_mana = mana::is_restart(program, arguments);
        if restores_under_mana {
            write_environment_without_tracer(&mut new_variables, &mut text, variables, library)?;
        } else {
            write_environment(&mut new_variables, &mut text, variables, library, heir)?;
        }

        let (mut command, mut preferred) = (Command { variables: new_variables.address(), ..given }, None);
        let rewritten = match (remote_command, displaced_plugin) {
            (Some(remote), _) => remote.with_variables(&mut text, library).map(|command| (remote.index, command)),
            (_, Some((index, plugin))) => {
                text.push(plugin).push(b":").push(other_plugins).split_off().map(|all| (index, all))
            }
            _ => None,
        };
        if let Some((place, rewritten)) = rewritten {
            let replace = |(index, argument)| if index == place { rewritten } else { argument };
            arguments.iter().enumerate().map(replace).for_each(|argument| new_arguments.push(argument));
            command.arguments = new_arguments.address();
        } else if let Some(ckptrace) = settings::get().value(names::OBSERVER)
            && let is_gzip = gzip::stands_in_for(program, arguments)
            && (is_gzip || name == b"mtcp_restart" || restores_under_mana)
            && heir != 0
        {
            let first: &[&CStr] = if is_gzip { &[GZIP_STAND_IN] } else { &[c"ckptrace", c"observe", c"--", program] };
            first.iter().copied().chain(arguments.iter().skip(1)).for_each(|argument| new_arguments.push(argument));
            let other_program = Some(ckptrace.as_ptr() as usize);
            preferred = Some(Command { other_program, arguments: new_arguments.address(), ..command });
        }
        Some(Self { command, preferred, mapping })
    }

    pub fn memory(&self) -> (usize, usize) {
        self.mapping.range()
    }
}

/// The place of the argument that would keep `dmtcp_launch` from loading the plugin for several nodes, and that plugin.
fn displaced_plugin<'a>(name: &[u8], arguments: Strings, variables: Strings<'a>) -> Option<(usize, &'a [u8])> {
    let plugin = plugin_among(variables.variable(PLUGINS_VARIABLE.as_bytes()).filter(|_| name == b"dmtcp_launch")?)?;
    Some((place_for_plugin(arguments.iter().map(CStr::to_bytes))?, plugin))
}

/// The libraries in a value of [`PRELOAD`], each with whether it is the tracer.
fn preloads_in<'a>(value: Option<&'a [u8]>, library: &'a CStr) -> impl Iterator<Item = (&'a [u8], bool)> {
    let preloads = value.unwrap_or_default().split(|byte| b": ".contains(byte)).filter(|preload| !preload.is_empty());
    preloads.map(|preload| (preload, base_name(preload) == base_name(library.to_bytes())))
}

fn write_environment_without_tracer(list: &mut List, text: &mut Text, given: Strings, library: &CStr) -> Option<()> {
    given.iter().filter(|entry| value_of(entry.to_bytes(), PRELOAD).is_none()).for_each(|entry| list.push(entry));
    for (other, _) in preloads_in(given.variable(PRELOAD), library).filter(|&(_, is_tracer)| !is_tracer) {
        let before: &[u8] = if text.bytes().is_empty() { b"LD_PRELOAD=" } else { b":" };
        text.push(before).push(other);
    }
    if !text.bytes().is_empty() {
        list.push(text.split_off()?);
    }
    Some(())
}

/// Keeps what the program chose, and adds what tracing needs. A program that was to run without it will not see it.
fn write_environment(list: &mut List, text: &mut Text, given: Strings, library: &CStr, heir: u32) -> Option<()> {
    let preloads = given.variable(PRELOAD);
    let has_tracer = preloads_in(preloads, library).any(|(_, is_tracer)| is_tracer);
    // In a container or a chroot the loader would complain of a library that is not there.
    let adds_tracer = !has_tracer && file::may_access(libc::AT_FDCWD, library, libc::R_OK);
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
    let mut settings = settings::get().entries();
    if directory.is_some() && replaces_directory {
        list.push(settings.next()?);
    }
    // A child that hides the tracer takes out the lineage and the settings after it.
    lineage::write_entry(text, heir, adds_tracer, 0);
    list.push(text.split_off()?);
    settings.filter(|_| directory.is_none()).for_each(|entry| list.push(entry));
    Some(())
}

fn preload_entry<'a>(text: &mut Text<'a>, others: Option<&[u8]>, library: &CStr) -> Option<&'a CStr> {
    text.push(PRELOAD).push(b"=");
    if let Some(others) = others {
        text.push(others).push(b":");
    }
    text.push(library.to_bytes()).split_off()
}
