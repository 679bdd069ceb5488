//! A few instructions, planted in `mtcp_restart`, that log its calls on the image so that it need not stop for them.
//!
//! A probe calls for the observer by ringing: it sends its own process a signal that does nothing but stop it for a
//! tracer. So a probe is harmless without an observer, as is every step of planting one. Probe and log lie in memory
//! that DMTCP unmaps before the job goes on.

use std::fs::{self, File};
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;

use nix::unistd::Pid;

use super::log::{self, Log};
use super::program::{ProbeCode, Program};
use super::tracee::Syscall;

/// Ignored by default. An exec leaves no handler, and a recognised program sets none.
const BELLS: [i32; 2] = [libc::SIGURG, libc::SIGWINCH];
/// Not -1, which anonymous mappings pass.
const NO_DESCRIPTOR: i32 = i32::MIN;
/// DMTCP's reservation is about 30 MiB, and its copy of `mtcp_restart` lies at the start.
const LEAST_RESERVED: u64 = 4 << 20;
const FURTHEST_RESERVED: u64 = 1 << 20;

/// The words at the start of a probe, in order.
#[derive(Clone, Copy)]
enum Setting {
    /// Calls on it are wanted.
    Descriptor,
    /// So are mappings with one of these bits.
    Protection,
    Signal,
    /// Memory that it may try to make writable.
    Room,
    /// Once this is set, it logs the wanted calls. Until then it rings before each.
    Log,
}

pub struct Probe {
    cpu: ProbeCode,
    pid: Pid,
    memory: File,
    address: u64,
    signal: i32,
    room: Option<u64>,
    log: Option<Log>,
}

impl Probe {
    /// Plants one in the code of `program`, which lies at `address` in a stopped process. An error leaves a process
    /// that runs as before.
    pub fn plant(pid: Pid, program: &Program, address: u64, descriptor: i32, protection: i32) -> io::Result<Self> {
        let signal = free_bell(pid).ok_or(io::ErrorKind::Unsupported)?;
        let memory = File::options().read(true).write(true).open(format!("/proc/{pid}/mem"))?;
        let mut found = vec![0; program.code.len()];
        memory.read_exact_at(&mut found, address)?;
        if found != program.code {
            return Err(io::ErrorKind::InvalidData.into());
        }
        let mut bytes = program.probe.clone();
        for (setting, value) in
            [(Setting::Descriptor, descriptor), (Setting::Protection, protection), (Setting::Signal, signal)]
        {
            bytes.as_chunks_mut().0[setting as usize] = i64::from(value).to_ne_bytes();
        }
        // The probe is whole before the first jump to it.
        memory.write_all_at(&bytes, address + program.distance)?;
        memory.write_all_at(&program.diverted, address)?;
        Ok(Self { cpu: program.cpu, pid, memory, address: address + program.distance, signal, room: None, log: None })
    }

    /// Whether it was this probe that stopped the process, with `signal` and before `instruction`.
    pub fn has_rung(&self, signal: i32, instruction: u64) -> bool {
        signal == self.signal && instruction == self.address + (self.cpu.bell_offset)()
    }

    pub fn is_logging(&self) -> bool {
        self.log.is_some()
    }

    /// Answers the two rings before the first call, by when `mtcp_restart` has laid out all its own memory. The log goes
    /// in the middle of what is left of its reservation, where no part of the image can be.
    pub fn prepare_log(&mut self) -> io::Result<()> {
        let maps = fs::read_to_string(format!("/proc/{}/maps", self.pid))?;
        let Some(room) = self.room else {
            let is_reservation = |range: &Range<u64>| {
                (self.address..self.address + FURTHEST_RESERVED).contains(&range.start)
                    && range.end - range.start >= LEAST_RESERVED
            };
            let reserved = mappings(&maps, "---s").find(is_reservation).ok_or(io::ErrorKind::NotFound)?;
            let room = *self.room.insert(reserved.start.midpoint(reserved.end).next_multiple_of(self.cpu.page_bytes));
            return self.set(Setting::Room, room);
        };
        if !mappings(&maps, "rw-s").any(|range| range.start == room && range.end >= room + log::BYTES) {
            return Err(io::ErrorKind::PermissionDenied.into());
        }
        let log = Log::at(room)?;
        self.set(Setting::Log, room)?;
        self.log = Some(log);
        Ok(())
    }

    /// The calls that it has logged since the last time.
    pub fn take_calls(&mut self) -> io::Result<Vec<Syscall>> {
        self.log.as_mut().map_or(Ok(Vec::new()), |log| log.take(&self.memory))
    }

    /// Makes it want no more calls. Only for a probe that has just rung: another's memory may be the job's by now.
    pub fn silence(&mut self) {
        // If this fails it goes on ringing, which only costs time.
        let _ = self.set(Setting::Descriptor, NO_DESCRIPTOR as u64).and(self.set(Setting::Protection, 0));
    }

    fn set(&self, setting: Setting, value: u64) -> io::Result<()> {
        self.memory.write_all_at(&value.to_ne_bytes(), self.address + 8 * setting as u64)
    }
}

/// A blocked signal would stop nothing, and would still be pending in the restored job.
fn free_bell(pid: Pid) -> Option<i32> {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    let blocked = u64::from_str_radix(status.lines().find_map(|line| line.strip_prefix("SigBlk:"))?.trim(), 16).ok()?;
    BELLS.into_iter().find(|signal| blocked >> (signal - 1) & 1 == 0)
}

fn mappings<'a>(maps: &'a str, permissions: &'a str) -> impl Iterator<Item = Range<u64>> + 'a {
    maps.lines().filter_map(move |line| {
        let (range, _) = line.split_once(' ').filter(|(_, rest)| rest.starts_with(permissions))?;
        let (start, end) = range.split_once('-')?;
        Some(u64::from_str_radix(start, 16).ok()?..u64::from_str_radix(end, 16).ok()?)
    })
}
