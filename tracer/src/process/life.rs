//! Begins a stream for each start, fork, exec and restart of this process, and ends it.

use core::ffi::{CStr, c_char};

use ckptrace_shared::block::hash;
use ckptrace_shared::metadata::{MAX_TEXT_BYTES, Note, Origin, Process, Standing};
use ckptrace_shared::programs::{Ancestor, GZIP_STAND_IN, ProgramKind, base_name, claim_rank, rank_in_environment};
use ckptrace_shared::ranks::TORCHRUN_VARIABLE;
use ckptrace_shared::settings as names;

use super::lineage::{IDENTITY, Identity, Lineage};
use super::mana::Errand;
use super::{checkpoint, children, dmtcp, enter, environment, mana, settings};
use crate::files::names::{FILTER, Filter};
use crate::files::{self, aio, mappings, queues};
use crate::os::cells::{Flag, SetAtStart};
use crate::os::foreign::Strings;
use crate::os::memory::Scratch;
use crate::os::signals::SignalsBlocked;
use crate::os::text::{Text, before_zero};
use crate::os::{clock, file, task};
use crate::recorder::options::{OPTIONS, Options};
use crate::recorder::stream::{self, Placement};
use crate::recorder::warn::{self, Topic};
use crate::recorder::{LIVE, Phase, Thread, count_lost, forks, record, restorable};

unsafe extern "C" {
    static program_invocation_name: *const c_char;
}

/// A stream was started in this memory before, so a new one is that of a forked child.
static HAS_STARTED: Flag = Flag::new();
/// The path of the executable. After a restart, the kernel would name the program that restored it.
static PROGRAM: SetAtStart<[u8; 256]> = SetAtStart::new([0; _]);

/// ckptrace does not trace itself.
#[inline(never)]
pub fn is_exempt() -> bool {
    base_name(invocation_name().to_bytes()) == b"ckptrace"
}

fn invocation_name() -> &'static CStr {
    // SAFETY: glibc points it at a string, which is empty until it knows `argv[0]`.
    unsafe { CStr::from_ptr(program_invocation_name) }
}

#[cold]
#[inline(never)]
pub(super) fn start_in_new_process() {
    let variables = if HAS_STARTED.get() { None } else { environment::current() };
    if !HAS_STARTED.get() && variables.is_none() {
        return;
    }
    let _blocked = SignalsBlocked::new();
    if !LIVE.advance(Phase::New, Phase::Starting) {
        return;
    }
    HAS_STARTED.set(true);
    // SAFETY: the phase keeps every other thread out.
    unsafe {
        match variables {
            Some(_) if is_exempt() => LIVE.set_phase(Phase::Off),
            Some(variables) => start_program(variables),
            None => start_child(),
        }
    }
}

unsafe fn start_program(variables: Strings) {
    let lineage = variables.variable(names::LINEAGE.as_bytes()).and_then(Lineage::parse);
    let lineage = lineage.as_ref();
    warn::begin(lineage.map_or(0, |lineage| lineage.warnings_told));
    // SAFETY: the caller keeps every other thread out.
    let is_upper_half = unsafe {
        settings::load(&|name| variables.variable(name));
        PROGRAM.change(|program| read_program(program, c"/proc/self/exe"));
        if invocation_name() == GZIP_STAND_IN {
            // The kernel names `ckptrace`, and a compressor is known by its name.
            PROGRAM.change(|program| _ = Text::new(program).push(GZIP_STAND_IN.to_bytes()).c_str());
        }
        let is_upper_half = mana::is_either_half(before_zero(PROGRAM.get())) && mana::is_loaded();
        if is_upper_half {
            PROGRAM.change(name_upper_half);
        }
        is_upper_half
    };
    let (stream, kind) = (new_stream_id(), ProgramKind::of(before_zero(PROGRAM.get())));
    let rank = rank_in_environment(|name| variables.variable(name), settings::get().value(names::RANK_VAR));
    let ancestor = lineage.map(|lineage| lineage.ancestor);
    let ancestor =
        ancestor.map(|ancestor| Ancestor { same_process: ancestor.same_process || is_upper_half, ..ancestor });
    // The `gzip` on `PATH` may be a script that starts the real one.
    let is_gzip_of_image = matches!(kind, ProgramKind::Compressor | ProgramKind::Wrapper)
        && lineage.is_some_and(|lineage| lineage.serves_checkpoint);
    // The rank that `srun` gave to torchrun's agent is not handed down, even to the worker of the same number.
    let is_under_torchrun = variables.variable(TORCHRUN_VARIABLE).is_some();
    let is_new_worker = is_under_torchrun && lineage.is_some_and(|lineage| !lineage.is_under_torchrun);
    let is_application = |kind| kind == ProgramKind::Application;
    let identity = Identity {
        stream,
        pid: 0,
        kind,
        claim: claim_rank(stream, kind, rank, ancestor.filter(|_| !is_new_worker)),
        may_serve_parent: is_application(kind) && ancestor.is_some_and(|ancestor| is_application(ancestor.kind)),
        is_under_torchrun,
        serves_checkpoint: is_gzip_of_image || kind == ProgramKind::Restarter,
        hides_variables: lineage.is_some_and(|lineage| lineage.hides_variables),
        job: lineage.map(|lineage| lineage.job).filter(|&job| job != 0).unwrap_or(stream),
        file: lineage.and_then(Lineage::file),
    };
    let origin = if ancestor.is_some_and(|ancestor| ancestor.same_process) { Origin::Exec } else { Origin::Start };
    // SAFETY: as above.
    unsafe {
        if dmtcp::plugin_interface().is_none() {
            // Unwarned of a checkpoint, the tracer would wake up in the restored process with its ring gone.
            hand_down_settings(&identity);
            let trouble =
                b"ckptrace knows the plugin interface of DMTCP 3 to 5, and not of this one; the job goes on untraced";
            warn::once(Topic::Trace, &[trouble]);
            return LIVE.set_phase(Phase::Off);
        }
        start(identity, origin, lineage.map_or(0, |lineage| lineage.stream), 0);
    }
    mana::meet_lower_half(lineage.filter(|_| is_upper_half).map_or(0, |lineage| lineage.errand_address));
}

/// Keeps the end of a long path, where the name is.
#[inline(never)]
fn read_program(program: &mut [u8; 256], link: &CStr) {
    let Ok(mut scratch) = Scratch::new(4096) else { return };
    let length = file::read_link(link, scratch.bytes()).unwrap_or(0);
    _ = Text::new(program).push(scratch.bytes().get(length.saturating_sub(255)..length).unwrap_or_default()).c_str();
}

/// The kernel names the lower half, which has had the loader start the application by its path.
fn name_upper_half(program: &mut [u8; 256]) {
    if let Ok(application) = file::Fd::open(invocation_name(), libc::O_PATH, 0)
        && let Some(link) = Text::new(&mut [0; 40]).push(b"/proc/self/fd/").decimal(application.0 as u64).c_str()
    {
        read_program(program, link);
    }
}

unsafe fn start_child() {
    let (parent, stream) = (*IDENTITY.get(), new_stream_id());
    if parent.stream == 0 {
        return LIVE.set_phase(Phase::Off);
    }
    let ancestor = Ancestor { claim: parent.claim, kind: parent.kind, same_process: false };
    let claim = claim_rank(stream, parent.kind, parent.claim.rank, Some(ancestor));
    let may_serve_parent = parent.kind == ProgramKind::Application;
    // The child that writes a forked checkpoint saves this memory, and the restored process goes on from it.
    if !restorable::is_restorable() {
        record::MPI_TICK.set(0);
        files::share_all();
        aio::abandon_all();
    }
    // SAFETY: the caller keeps every other thread out.
    unsafe { start(Identity { stream, claim, may_serve_parent, ..parent }, Origin::Fork, parent.stream, 0) }
}

/// Starts another stream for the same program, with its ring at `ring_home`, or anywhere if that is 0.
///
/// # Safety
/// Signals must be blocked, the phase must be `Starting`, and the address must be that of an earlier ring.
#[inline(never)]
pub(super) unsafe fn start_again(earlier: Identity, origin: Origin, ring_home: usize) {
    // SAFETY: the caller vouches for it.
    unsafe { start(Identity { stream: new_stream_id(), ..earlier }, origin, earlier.stream, ring_home) }
}

#[inline(never)]
fn new_stream_id() -> u64 {
    let stand_in =
        || hash(&task::host_name(), clock::nanoseconds(libc::CLOCK_REALTIME) ^ u64::from(task::thread_id()) << 40);
    task::random().unwrap_or_else(stand_in).max(1)
}

#[inline(never)]
unsafe fn start(identity: Identity, origin: Origin, predecessor: u64, ring_home: usize) {
    let (host, mut scratch) = (task::host_name(), Scratch::new(MAX_TEXT_BYTES));
    // A restored process has the command line of the program that restored it.
    let command = scratch.as_mut().ok().filter(|_| origin != Origin::Restart);
    let process = Process {
        stream: identity.stream,
        predecessor,
        origin,
        pid: task::process_id(),
        parent: task::parent_id(),
        claim: identity.claim,
        host: before_zero(&host),
        program: before_zero(PROGRAM.get()),
        command: command.map_or(&[], |scratch| file::read_file(c"/proc/self/cmdline", scratch.bytes())),
        ..Process::default()
    };
    // Ranks would queue for a file that they shared. All else joins its predecessor, and takes no inode.
    let wants_own_file = identity.claim.standing == Standing::Leader && identity.claim.leader == identity.stream;
    // SAFETY: the caller keeps every other thread out, and vouches for the ring's home.
    unsafe {
        hand_down_settings(&identity);
        let file = stream::prepare(&process, &Placement { inherited: identity.file, wants_own_file, ring_home });
        IDENTITY.set(Identity { pid: process.pid, file: file.or(identity.file), ..identity });
        environment::update_lineage(mana::errand_address(process.program));
        if let Some(&Filter { include, exclude }) = file.map(|_| FILTER.get()).filter(|filter| filter.is_set()) {
            stream::note(&Note::Filtered { include, exclude });
        }
        LIVE.set_phase(if file.is_some() { Phase::Running } else { Phase::Off });
    }
}

unsafe fn hand_down_settings(identity: &Identity) {
    let settings = settings::get();
    let patterns = |name| settings.value(name).unwrap_or_default();
    // SAFETY: the caller keeps every other thread out.
    unsafe {
        FILTER.set(Filter { include: patterns(names::INCLUDE), exclude: patterns(names::EXCLUDE) });
        OPTIONS.set(Options {
            directory: settings.directory(),
            ring_directory: settings.value(names::SHM_DIR).unwrap_or(names::DEFAULT_SHM_DIR.as_bytes()),
            max_size: settings.max_size,
            may_use_counter: !settings.monotonic,
            // MANA does not put it back at a restart.
            may_use_vdso: !mana::is_loaded(),
            may_share_ring: dmtcp::spares_shared_memory(),
            all_is_vital: identity.serves_checkpoint,
            job: identity.job,
        });
    }
}

/// Ends the stream with an exit status, or else for an exec. Says whether this call was the one that did.
pub(super) fn end(thread: &Thread, exit_status: Option<u8>) -> bool {
    checkpoint::mark_running_if_owed();
    count_lost(aio::abandon_all());
    queues::forget_all(thread);
    mappings::end_all(thread);
    mana::ask_lower_half(Errand::End);
    stream::end(thread, exit_status)
}

/// The program goes on, though its stream has ended.
pub(super) fn resume_after_failed_exec() {
    // SAFETY: the recorder blocks signals and sets the phase.
    stream::start_after_end(|| unsafe { start_again(*IDENTITY.get(), Origin::Exec, 0) });
}

#[inline(never)]
pub fn exit(status: u8) {
    if let Some(thread) = enter().filter(|_| !children::is_vfork_child()) {
        end(thread, Some(status));
    }
}

/// As [`exit`], but a child that has done nothing that a hook sees needs no stream.
pub fn exit_at_once(status: u8) {
    forks::notice(Thread::current());
    if LIVE.phase() != Phase::New || LIVE.lost_before_start.get() > 0 {
        exit(status);
    }
}
