//! Gets every call that `mtcp_restart` makes on its image, with as few stops as it can.
//!
//! `mtcp_restart` maps its file a second time, and reads the image from that copy. So a first probe only rings when the
//! copy is mapped, and a second one, in the copy, logs the calls. Wherever the program departs from that course, the
//! process is stopped at each call from there on, which is slow but misses nothing.

use std::collections::VecDeque;
use std::fs;
use std::io;

use super::delay::{Delay, Hold};
use super::image::OpenImage;
use super::probe::Probe;
use super::program::Program;
use super::tracee::{Pace, Registers, Step, Stop, Syscall, Tracee};
use crate::capture::stream::now;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    BeforeExec,
    /// The first probe is planted.
    Loaded,
    /// It has rung.
    Copying,
    /// The second probe is planted.
    Copied,
    /// No probe is relied on.
    Stepping,
    /// No more calls are wanted.
    Over,
}

pub struct Observation<'a> {
    tracee: Tracee,
    image: &'a OpenImage,
    stage: Stage,
    program: Option<Program>,
    /// The one in the program as it was loaded, then the one in its copy.
    probes: Vec<Probe>,
    /// When the process was let into the call that it is in.
    entered: Option<u64>,
    finished: VecDeque<Syscall>,
    /// When the process would have made its exec, if it were not observed.
    start: u64,
    delay: Delay,
}

impl<'a> Observation<'a> {
    pub fn new(tracee: Tracee, image: &'a OpenImage, start: u64) -> Self {
        let (probes, finished, delay) = Default::default();
        Self { tracee, image, stage: Stage::BeforeExec, program: None, probes, entered: None, finished, start, delay }
    }

    /// For a process that has just opened its image, and is stopped at each call. Attaching to it took `attaching`.
    pub fn stepping(tracee: Tracee, image: &'a OpenImage, attaching: u64) -> Self {
        let delay = Delay::after(attaching, tracee.stops(), now());
        Self { stage: Stage::Stepping, delay, ..Self::new(tracee, image, 0) }
    }

    pub fn delay(&self) -> Delay {
        self.delay
    }

    /// Waits until the process has finished a call on the image, or has ended. It runs on at once, so the caller's
    /// work is no part of its time; once it has closed the image, untraced. After a read at the image's end, only
    /// the end of the process is told.
    pub fn next(&mut self) -> io::Result<Step> {
        loop {
            if let Some(call) = self.finished.pop_front() {
                return Ok(Step::Call(call));
            }
            let stop = self.tracee.next_stop()?;
            let (mut hold, mut since, mut passed_on) = (Hold::Other, now(), 0);
            match stop {
                Stop::Ended(status) => return Ok(Step::Ended(status)),
                Stop::Exec => {
                    since = if self.stage == Stage::BeforeExec { self.start } else { since };
                    self.probe_program();
                }
                Stop::Syscall(registers) => {
                    hold = if registers.is_entry { Hold::Entry } else { Hold::Exit };
                    self.follow_call(&registers, since);
                }
                Stop::Signal(signal, registers) => {
                    match self.probes.iter().rposition(|probe| probe.has_rung(signal, registers.next_instruction)) {
                        Some(probe) => since = self.answer(probe)?.unwrap_or(since),
                        None => passed_on = signal,
                    }
                }
                Stop::Dying => {
                    self.take_log()?;
                    self.stage = Stage::Over;
                }
                Stop::Other => {}
            }
            let pace = match self.stage {
                _ if self.finished.back().is_some_and(|call| call.number == libc::SYS_close) => Pace::Untraced,
                Stage::Copying | Stage::Stepping => Pace::CallByCall,
                Stage::BeforeExec | Stage::Loaded | Stage::Copied | Stage::Over => Pace::Free,
            };
            // Before the process runs, since it may take the observer's core.
            let resumed = now();
            self.tracee.resume(pace, passed_on);
            self.delay.add(hold, since, resumed);
            match hold {
                Hold::Entry => self.entered = Some(resumed),
                Hold::Exit => self.entered = None,
                Hold::Other => {}
            }
        }
    }

    /// If this still holds once the process has ended, its last calls went down with it.
    pub fn is_logging(&self) -> bool {
        self.stage == Stage::Copied && self.probes[1].is_logging()
    }

    fn probe_program(&mut self) {
        self.probes.clear();
        let file = fs::read(format!("/proc/{}/exe", self.tracee.pid()));
        self.program = file.ok().and_then(|file| Program::recognise(&file));
        let address = self.program.as_ref().map(|program| program.address);
        self.stage = if self.plant(address, libc::PROT_EXEC) { Stage::Loaded } else { Stage::Stepping };
    }

    /// `call` has mapped something executable.
    fn probe_copy(&mut self, call: &Syscall) {
        let [_, bytes, _, flags, _, offset] = call.arguments;
        let place = self.program.as_ref().and_then(|program| program.place_in(offset, bytes));
        let address = u64::try_from(call.result).ok().zip(place).map(|(mapping, place)| mapping + place);
        let is_planted = flags as i32 & libc::MAP_SHARED == 0 && self.tracee.stop_at_death() && self.plant(address, 0);
        self.stage = if is_planted { Stage::Copied } else { Stage::Stepping };
    }

    fn plant(&mut self, address: Option<u64>, protection: i32) -> bool {
        let (pid, descriptor) = (self.tracee.pid(), self.image.descriptor);
        let planted = self.program.as_ref().zip(address);
        let planted = planted.and_then(|(program, at)| Probe::plant(pid, program, at, descriptor, protection).ok());
        planted.map(|probe| self.probes.push(probe)).is_some()
    }

    fn follow_call(&mut self, registers: &Registers, stopped_at: u64) {
        let Some(start) = self.entered.filter(|_| !registers.is_entry) else { return };
        let call = Syscall::ending_with(registers, start, stopped_at);
        let maps_code = call.number == libc::SYS_mmap && call.arguments[2] as i32 & libc::PROT_EXEC != 0;
        if self.image.is_used_by(&call) {
            self.stage = Stage::Stepping;
            self.finish(call);
        } else if self.stage == Stage::Copying && maps_code {
            self.probe_copy(&call);
        }
    }

    /// Answers a probe's ring. Returns when it rang, if it says.
    fn answer(&mut self, probe: usize) -> io::Result<Option<u64>> {
        let (was_logging, rang) = (self.is_logging(), self.take_log()?);
        self.stage = match (self.stage, probe) {
            (Stage::Loaded, 0) => Stage::Copying,
            (Stage::Copied, 1) if was_logging || self.probes[1].prepare_log().is_ok() => Stage::Copied,
            (Stage::Over, _) => Stage::Over,
            _ => Stage::Stepping,
        };
        if matches!(self.stage, Stage::Stepping | Stage::Over) {
            self.probes[probe].silence();
        }
        Ok(rang)
    }

    /// Returns the end of the last call that was logged.
    fn take_log(&mut self) -> io::Result<Option<u64>> {
        let calls = if self.is_logging() { self.probes[1].take_calls()? } else { Vec::new() };
        let (last, image) = (calls.last().map(|call| call.end), self.image);
        calls.into_iter().filter(|call| image.is_used_by(call)).for_each(|call| self.finish(call));
        Ok(last)
    }

    fn finish(&mut self, call: Syscall) {
        if OpenImage::is_cut_at(&call) {
            self.stage = Stage::Over;
        }
        self.finished.push_back(call);
    }
}
