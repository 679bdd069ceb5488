//! Calls that start a program.

use ckptrace_shared::event::Event;

use super::request::{Request, form, int_outcome};
use crate::os::foreign::Reader;
use crate::os::symbols;
use crate::process::exec::{self, Command, Launch, Program};
use crate::process::{self, children, environment};

/// A name without a slash is looked for on `PATH`.
pub const SEARCHES: u8 = form::FIRST_CHOICE;
/// `fexecve`, which has a descriptor in place of a path.
pub const BY_DESCRIPTOR: u8 = form::SECOND_CHOICE;
/// `pidfd_spawn`, which gives a descriptor in place of a pid.
pub const GIVES_DESCRIPTOR: u8 = form::SECOND_CHOICE;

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

/// The command of a call whose `argv` is at `lists`, and its `envp` after that.
fn command_of(request: &Request, lists: usize) -> Command {
    Command { other_program: None, arguments: request.argument(lists), variables: request.argument(lists + 1) }
}

fn with_command<'a>(request: &Request<'a>, lists: usize, command: &Command) -> Request<'a> {
    let mut request = *request;
    if let Some([arguments, variables, ..]) = request.arguments.get_mut(lists..) {
        (*arguments, *variables) = (command.arguments, command.variables);
    }
    request
}

pub extern "C" fn exec(request: &Request) -> isize {
    let Some(thread) = process::enter() else { return request.forward() };
    let (directory, name) = match (request.slot.has(BY_DESCRIPTOR), request.path()) {
        (true, _) => (request.argument(0) as i32, Some(c"")),
        (false, (directory, path)) => (directory, Reader::wary().string(path)),
    };
    // Unlike the kernel, `fexecve` refuses a null list.
    let is_refused = request.slot.has(BY_DESCRIPTOR) && request.argument(2) == 0;
    let Some(name) = name.filter(|_| !is_refused) else { return request.forward() };
    let program = Program { directory, name, is_searched: request.slot.has(SEARCHES) };
    let lists = 1 + usize::from(request.slot.has(form::AT));
    exec::exec(thread, &program, command_of(request, lists), &|command| {
        let mut request = with_command(request, lists, command);
        if let Some((path, other)) = request.arguments.get_mut(lists - 1).zip(command.other_program) {
            *path = other;
        }
        request.forward()
    })
}

/// `posix_spawn`.
pub extern "C" fn spawn(request: &Request) -> isize {
    const LISTS: usize = 4;
    let Some(thread) = children::share_descriptors() else { return request.forward() };
    let Some(name) = Reader::wary().string(request.argument(1)) else { return request.forward() };
    let (file, _) = Program { directory: libc::AT_FDCWD, name, is_searched: request.slot.has(SEARCHES) }.find(thread);
    let given = command_of(request, LISTS);
    // A glibc that is older than this function, 2.25, may not tell of a failed exec, so there is no second try.
    let tells_of_failure = symbols::in_c_library(c"explicit_bzero").is_some();
    let launch = Launch::prepare(name, given, 0).filter(|launch| tells_of_failure || launch.command.surely_fits());
    let mut request = launch.as_ref().map_or(*request, |launch| with_command(request, LISTS, &launch.command));
    let mut own_pid = 0i32;
    let gives_pid = !request.slot.has(GIVES_DESCRIPTOR);
    if gives_pid && request.arguments[0] == 0 {
        request.arguments[0] = &raw mut own_pid as usize;
    }
    let (mut call, mut returned) = request.timed(thread);
    // What tracing adds may be all that is too much.
    if returned as i32 == libc::E2BIG && launch.is_some() {
        returned = with_command(&request, LISTS, &given).forward();
        call.stop();
    }
    let result = match int_outcome(returned) {
        // SAFETY: glibc has just stored the pid there.
        0 if gives_pid => unsafe { (request.arguments[0] as *const i32).read_volatile() }.into(),
        error => -error.abs(),
    };
    call.finish(&file, &Event { result, ..Event::new(request.slot.op) });
    returned
}
