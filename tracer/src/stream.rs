//! Starts and ends the streams of this process.

use core::ffi::{CStr, c_char};

use ckptrace_shared::block::{hash, kind};
use ckptrace_shared::metadata::{Ending, MAX_METADATA_BYTES, MAX_TEXT_BYTES, Metadata, Note, Origin, Process};
use ckptrace_shared::programs::{Ancestor, ProgramKind, base_name, claim_rank, rank_in_environment};
use ckptrace_shared::settings as names;

use crate::foreign::Strings;
use crate::lineage::{IDENTITY, Identity, Lineage};
use crate::live::{Count, Flag, LIVE, Phase, SetAtStart};
use crate::sys::{self, Errno, Scratch, SignalsBlocked};
use crate::text::{Text, before_zero};
use crate::thread::Thread;
use crate::trace_file::{self, TraceFile};
use crate::warn::{self, Topic};
use crate::{clock, dmtcp, environment, files, flush, hooks, record, ring, settings};

unsafe extern "C" {
    static program_invocation_name: *const c_char;
}

/// What the header of a ring holds.
const MAX_TRACE_PATH_BYTES: usize = 2008;

/// A stream was started in this memory before, so a new one is that of a forked child.
static HAS_STARTED: Flag = Flag::new();
static ERAS: Count = Count::new();
/// The path of the executable. After a restart, the kernel would say `mtcp_restart`.
static PROGRAM: SetAtStart<[u8; 256]> = SetAtStart::new([0; _]);

/// ckptrace does not trace itself.
pub fn is_exempt() -> bool {
    // SAFETY: glibc points it at a string, which is empty until it knows `argv[0]`.
    base_name(unsafe { CStr::from_ptr(program_invocation_name) }.to_bytes()) == b"ckptrace"
}

/// Starts the stream if no hook has yet.
pub fn is_recording() -> bool {
    if LIVE.phase() == Phase::New {
        start_in_new_process();
    }
    // The starter has signals blocked, so DMTCP cannot have stopped it. The wait is bounded all the same.
    for _ in 0..10_000 {
        if LIVE.phase() != Phase::Starting {
            break;
        }
        sys::sleep_a_millisecond();
    }
    matches!(LIVE.phase(), Phase::Running | Phase::Ended)
}

#[cold]
fn start_in_new_process() {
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
    warn::note_stderr();
    warn::take_as_told(lineage.as_ref().map_or(0, |lineage| lineage.warnings_told));
    // SAFETY: the caller keeps every other thread out.
    unsafe {
        settings::load(&|name| variables.variable(name));
        PROGRAM.change(read_program);
    }
    let (stream, kind) = (new_stream_id(), ProgramKind::of(before_zero(PROGRAM.get())));
    let rank = rank_in_environment(|name| variables.variable(name), settings::get().value(names::RANK_VAR));
    let ancestor = lineage.as_ref().map(|lineage| lineage.ancestor);
    let is_gzip_of_image = kind == ProgramKind::Compressor && lineage.as_ref().is_some_and(|l| l.serves_checkpoint);
    let identity = Identity {
        stream,
        kind,
        claim: claim_rank(stream, kind, rank, ancestor),
        serves_checkpoint: is_gzip_of_image || kind == ProgramKind::Restarter,
        hides_variables: lineage.as_ref().is_some_and(|lineage| lineage.hides_variables),
    };
    let origin = if ancestor.is_some_and(|ancestor| ancestor.same_process) { Origin::Exec } else { Origin::Start };
    // SAFETY: as above.
    unsafe { start(identity, origin, lineage.map_or(0, |lineage| lineage.stream), 0) };
    if LIVE.phase() == Phase::Running {
        hooks::follow_stdio();
    }
}

/// Keeps the end of a long path, where the name is.
fn read_program(program: &mut [u8; 256]) {
    let Ok(mut scratch) = Scratch::new(4096) else { return };
    let length = sys::read_link(c"/proc/self/exe", scratch.bytes()).unwrap_or(0);
    Text::new(program).push(scratch.bytes().get(length.saturating_sub(255)..length).unwrap_or_default());
}

unsafe fn start_child() {
    let (parent, stream) = (*IDENTITY.get(), new_stream_id());
    if parent.stream == 0 {
        return LIVE.set_phase(Phase::Off);
    }
    let ancestor = Ancestor { claim: parent.claim, kind: parent.kind, same_process: false };
    let claim = claim_rank(stream, parent.kind, parent.claim.rank, Some(ancestor));
    // The child that writes a forked checkpoint saves this memory, and the restored process goes on from it.
    if !dmtcp::is_checkpointing() {
        record::MPI_TICK.set(0);
        files::share_all();
        hooks::forget_parents_requests();
    }
    // SAFETY: the caller keeps every other thread out.
    unsafe { start(Identity { stream, claim, ..parent }, Origin::Fork, parent.stream, 0) }
}

/// Starts another stream for the same program, with its ring at `ring_address`, or anywhere if that is 0.
///
/// # Safety
/// Signals must be blocked, the phase must be `Starting`, and the address must be that of an earlier ring.
pub unsafe fn start_again(earlier: Identity, origin: Origin, ring_address: usize) {
    // SAFETY: the caller vouches for it.
    unsafe { start(Identity { stream: new_stream_id(), ..earlier }, origin, earlier.stream, ring_address) }
}

fn new_stream_id() -> u64 {
    let stand_in =
        || hash(&sys::host_name(), sys::nanoseconds(libc::CLOCK_REALTIME) ^ u64::from(sys::thread_id()) << 40);
    sys::random().unwrap_or_else(stand_in).max(1)
}

unsafe fn start(identity: Identity, origin: Origin, predecessor: u64, ring_address: usize) {
    LIVE.era.set(ERAS.increment());
    LIVE.pid.set(sys::process_id());
    LIVE.is_full.set(false);
    LIVE.bytes_written.set(0);
    files::doubt_all();
    // SAFETY: the caller keeps every other thread out, and vouches for the address.
    unsafe {
        IDENTITY.change(|own| *own = identity);
        let started = match LIVE.wipe_on_fork() {
            Ok(()) => create_files(&identity, origin, predecessor, ring_address)
                .inspect_err(|&error| trace_file::warn_of(error, b"the job goes on untraced"))
                .is_ok(),
            Err(_) => {
                warn::once(Topic::Trace, &[b"tracing needs Linux 4.14 or later; the job goes on untraced"]);
                false
            }
        };
        environment::update_lineage();
        LIVE.set_phase(if started { Phase::Running } else { Phase::Off });
    }
}

unsafe fn create_files(identity: &Identity, origin: Origin, predecessor: u64, ring_address: usize) -> sys::Result<()> {
    let too_long = Errno(libc::ENAMETOOLONG);
    let mut scratch = Scratch::new(MAX_TEXT_BYTES + MAX_METADATA_BYTES)?;
    let (command, buffer) = scratch.bytes().split_at_mut_checked(MAX_TEXT_BYTES).ok_or(too_long)?;
    let host = sys::host_name();
    let host = before_zero(&host);

    let mut path = Text::new(buffer.get_mut(..MAX_TRACE_PATH_BYTES).ok_or(too_long)?);
    trace_file::write_path(&mut path, host, identity.stream);
    // The ring comes first: a reader takes a stream that has neither ring nor ending for a lost one.
    // SAFETY: the caller vouches for the address.
    unsafe { ring::create(ring_address, identity.stream, clock::choose(), path.c_str().ok_or(too_long)?.to_bytes()) }?;
    LIVE.flush_at.set(clock::ticks() + clock::FLUSH_PERIOD);

    let process = Process {
        stream: identity.stream,
        predecessor,
        origin,
        pid: LIVE.pid.get(),
        parent: sys::parent_id(),
        claim: identity.claim,
        host,
        program: before_zero(PROGRAM.get()),
        // A restored process has that of `mtcp_restart`.
        command: if origin == Origin::Restart { &[] } else { sys::read_file(c"/proc/self/cmdline", command) },
        ..Process::default()
    };
    let file = TraceFile::create(process.to_payload(buffer).ok_or(too_long)?).inspect_err(|_| {
        ring::unlink();
        // SAFETY: this stream will not run.
        unsafe { ring::neutralize(LIVE.ring.get()) };
        LIVE.ring_is_shared.set(false);
    })?;
    let settings = settings::get();
    if settings.has_filters {
        let [include, exclude] = [names::INCLUDE, names::EXCLUDE].map(|name| settings.value(name).unwrap_or_default());
        file.note(Note::Filtered { include, exclude });
    }
    Ok(())
}

/// Writes out everything and the ending. Says whether this call was the one that did.
pub fn end(thread: &Thread, ending: Ending) -> bool {
    hooks::count_unfinished_requests();
    let _blocked = SignalsBlocked::new();
    if !crate::call::join_stream(thread) || !LIVE.advance(Phase::Running, Phase::Ended) {
        return false;
    }
    let mut buffer = [0; 8];
    let payload = ending.to_payload(&mut buffer).unwrap_or_default();
    // If this fails the ring is the only copy, and stays for `ckptrace collect`.
    if flush::everything(thread).and_then(|file| file.append(TraceFile::header(kind::ENDING), payload)).is_ok() {
        ring::unlink();
    }
    true
}

/// The program goes on, though its stream has ended.
pub fn resume_after_failed_exec() {
    let _blocked = SignalsBlocked::new();
    if LIVE.advance(Phase::Ended, Phase::Starting) {
        let ended_ring = LIVE.ring.get();
        // SAFETY: signals are blocked and the phase is `Starting`; a thread that is still in the old ring may go on
        // writing to what replaces it.
        unsafe {
            start_again(*IDENTITY.get(), Origin::Exec, 0);
            ring::neutralize(ended_ring);
        }
    }
}
