//! All that the observer knows about the CPU: its registers. It has no probe, so a restart stops at each call.

use nix::sys::ptrace;
use nix::unistd::Pid;

use super::program::ProbeCode;
use super::tracee::Registers;

pub const PROBE_CODE: Option<ProbeCode> = None;

/// In the processor's state, while it runs 32-bit code.
const AARCH32: u64 = 0x10;

pub fn registers(pid: Pid) -> nix::Result<Registers> {
    let all = ptrace::getregs(pid)?;
    Ok(Registers {
        is_native: all.pstate & AARCH32 == 0,
        next_instruction: all.pc,
        // The kernel shows which of a call's two stops it is in x7, and puts that back afterwards.
        is_entry: all.regs[7] == 0,
        number: all.regs[8] as i64,
        arguments: std::array::from_fn(|index| all.regs[index]),
        result: all.regs[0] as i64,
    })
}
