//! Calls that start a program.

use core::ffi::CStr;

use ckptrace_shared::codec::MAX_PATH_BYTES;
use ckptrace_shared::event::{Event, Op};
use ckptrace_shared::metadata::Ending;

use super::launch::Launch;
use super::process;
use super::request::{Request, form};
use crate::call::{self, Call, int_outcome};
use crate::files::File;
use crate::foreign::Reader;
use crate::sys::{self, Scratch};
use crate::text::Text;
use crate::thread::Thread;
use crate::{environment, foreign, names, stream};

/// A name without a slash is looked for on `PATH`.
pub const SEARCHES: u8 = form::FIRST_CHOICE;
/// `fexecve`, which has a descriptor in place of a path.
pub const BY_DESCRIPTOR: u8 = form::SECOND_CHOICE;

/// The program that a call will start.
struct Program {
    file: File,
    /// False if the call is bound to fail, as most are when a shell tries each folder on `PATH`.
    may_run: bool,
}

fn find_program(thread: &Thread, directory: i32, name: &CStr, searches: bool) -> Program {
    if name.is_empty() {
        return Program { file: File::find(thread, directory), may_run: directory >= 0 };
    }
    let at = |path: &CStr, may_run| Program { file: names::of_path(thread, directory, path), may_run };
    if !searches || name.to_bytes().contains(&b'/') {
        return at(name, sys::may_access(directory, name, libc::X_OK));
    }
    let folders = environment::current().and_then(|variables| variables.variable(b"PATH")).unwrap_or(b"/bin:/usr/bin");
    let Ok(mut scratch) = Scratch::new(MAX_PATH_BYTES) else { return at(name, true) };
    for folder in folders.split(|&byte| byte == b':') {
        let mut path = Text::new(scratch.bytes());
        path.push(if folder.is_empty() { b"." } else { folder }).push(b"/").push(name.to_bytes());
        if let Some(path) = path.c_str().filter(|path| sys::may_access(directory, path, libc::X_OK)) {
            return at(path, true);
        }
    }
    at(name, false)
}

/// `execv` and `execvp`, which go on as the forms that take an environment.
pub extern "C" fn in_own_environment(request: &Request) -> isize {
    with_environment(request, environment::address())
}

/// `execle`, whose environment follows its arguments.
pub extern "C" fn with_last_argument(request: &Request) -> isize {
    let (mut reader, list) = (Reader::wary(), request.argument(1));
    let mut words = (0..).map_while(|index| reader.word(list + 8 * index)).skip_while(|&word| word != 0);
    with_environment(request, words.nth(1).unwrap_or(0))
}

fn with_environment(request: &Request, variables: usize) -> isize {
    let [path, arguments, ..] = request.arguments;
    exec(&Request { arguments: [path, arguments, variables, 0, 0, 0], ..*request })
}

pub extern "C" fn exec(request: &Request) -> isize {
    let Some(thread) = call::enter() else { return request.forward() };
    let (directory, name) = match (request.slot.has(BY_DESCRIPTOR), request.path()) {
        (true, _) => (request.argument(0) as i32, Some(c"")),
        (false, (directory, path)) => (directory, Reader::wary().string(path)),
    };
    let Some(name) = name else { return request.forward() };
    let program = find_program(thread, directory, name, request.slot.has(SEARCHES));
    let (is_guest, pid, lists) = (process::is_guest(), sys::process_id(), 1 + usize::from(request.slot.has(form::AT)));
    let launch =
        program.may_run.then(|| Launch::prepare(request, name, lists, if is_guest { 0 } else { pid })).flatten();

    let op = if is_guest { Op::Spawn } else { Op::Exec };
    let note = |file: &File, result| Call::begin(thread).finish(file, &Event { result, ..Event::new(op) });
    let returned = match &launch {
        Some(launch) => {
            note(&program.file, if is_guest { pid.into() } else { 0 });
            let has_ended = !is_guest && stream::end(thread, Ending::Exec);
            if is_guest {
                thread.leftover.set(launch.memory());
            }
            launch.observed.inspect(|through_observer| _ = through_observer.forward());
            let returned = launch.request.forward();
            thread.leftover.take();
            if has_ended {
                stream::resume_after_failed_exec();
            }
            returned
        }
        None => request.forward(),
    };
    let result = -i64::from(foreign::errno());
    if call::enter().is_some() {
        // A new stream has yet to name the file.
        note(&find_program(thread, directory, name, request.slot.has(SEARCHES)).file, result);
    }
    returned
}

/// `posix_spawn`.
pub extern "C" fn spawn(request: &Request) -> isize {
    let Some(thread) = process::share_descriptors() else { return request.forward() };
    let Some(name) = Reader::wary().string(request.argument(1)) else { return request.forward() };
    let program = find_program(thread, libc::AT_FDCWD, name, request.slot.has(SEARCHES));
    let launch = Launch::prepare(request, name, 4, 0);
    let mut request = launch.as_ref().map_or(*request, |launch| launch.request);
    let mut own_pid = 0i32;
    if request.arguments[0] == 0 {
        request.arguments[0] = &raw mut own_pid as usize;
    }
    let (call, returned) = request.timed(thread);
    let result = match int_outcome(returned) {
        // SAFETY: glibc has just stored the pid there.
        0 => unsafe { (request.arguments[0] as *const i32).read_volatile() }.into(),
        error => -error.abs(),
    };
    call.finish(&program.file, &Event { result, ..Event::new(request.slot.op) });
    returned
}
