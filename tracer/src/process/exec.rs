//! Follows this process, or a child, into another program.

use core::ffi::CStr;

use ckptrace_shared::codec::MAX_PATH_BYTES;
use ckptrace_shared::event::{Event, Op};

use super::children::{self, Leftover};
pub use super::launch::{Command, Launch};
use super::{enter, environment, gzip, life};
use crate::files::{File, names};
use crate::os::memory::Scratch;
use crate::os::text::Text;
use crate::os::{file, foreign, task};
use crate::recorder::Thread;
use crate::recorder::call::TimedCall;

/// How a call names the program that it will start.
pub struct Program<'a> {
    pub directory: i32,
    /// Empty if `directory` is the program itself.
    pub name: &'a CStr,
    /// A name without a slash is looked for on `PATH`.
    pub is_searched: bool,
}

impl Program<'_> {
    /// Its file, and false if the call is bound to fail, as most are when a shell tries each folder on `PATH`.
    #[inline(never)]
    pub fn find(&self, thread: &Thread) -> (File, bool) {
        let Self { directory, name, is_searched } = *self;
        if name.is_empty() {
            return (File::find(thread, directory), directory >= 0);
        }
        let at = |path: &CStr, may_run| (names::of_path(thread, directory, path).into(), may_run);
        if !is_searched || name.to_bytes().contains(&b'/') {
            return at(name, file::may_access(directory, name, libc::X_OK));
        }
        let folders = environment::current().and_then(|variables| variables.variable(b"PATH"));
        let Ok(mut scratch) = Scratch::new(MAX_PATH_BYTES) else { return at(name, true) };
        for folder in folders.unwrap_or(b"/bin:/usr/bin").split(|&byte| byte == b':') {
            let mut path = Text::new(scratch.bytes());
            path.push(if folder.is_empty() { b"." } else { folder }).push(b"/").push(name.to_bytes());
            if let Some(path) = path.c_str().filter(|path| file::may_access(directory, path, libc::X_OK)) {
                return at(path, true);
            }
        }
        at(name, false)
    }
}

/// Replaces this process by `program`, which `exec` does. Returns only what that returned on failure.
pub fn exec(thread: &'static Thread, program: &Program, given: Command, exec: &dyn Fn(&Command) -> isize) -> isize {
    let (file, may_run) = program.find(thread);
    let may_run = may_run || gzip::may_stand_in_for(program.name);
    let (is_vfork_child, pid) = (children::is_vfork_child(), task::process_id());
    let launch = may_run.then(|| Launch::prepare(program.name, given, if is_vfork_child { 0 } else { pid })).flatten();

    let op = if is_vfork_child { Op::Spawn } else { Op::Exec };
    let note: &dyn Fn(&File, i64) =
        &|file, result| TimedCall::begin(thread, false).finish(file, &Event { result, ..Event::new(op) });
    let returned = match &launch {
        Some(launch) => {
            note(&file, if is_vfork_child { pid.into() } else { 0 });
            let has_ended = !is_vfork_child && life::end(thread, None);
            if is_vfork_child {
                Leftover::current().0.set(launch.memory());
            }
            launch.preferred.inspect(|preferred| _ = exec(preferred));
            let mut returned = exec(&launch.command);
            // What tracing adds may be all that is too much.
            if foreign::errno() == libc::E2BIG {
                returned = exec(&given);
            }
            Leftover::current().0.take();
            if has_ended {
                life::resume_after_failed_exec();
            }
            returned
        }
        None => exec(&given),
    };
    let result = -i64::from(foreign::errno());
    if enter().is_some() {
        // A new stream has yet to name the file.
        note(&program.find(thread).0, result);
    }
    returned
}
