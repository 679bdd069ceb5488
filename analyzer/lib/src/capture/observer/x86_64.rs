//! All that the observer knows about the CPU: its registers, how it makes a system call, and the probe's code.

#![allow(unsafe_code)]

use nix::sys::ptrace;
use nix::unistd::Pid;

use super::log;
use super::program::{ProbeCode, Site};
use super::tracee::Registers;

pub const PROBE_CODE: Option<ProbeCode> =
    Some(ProbeCode { page_bytes: 4096, diversion_bytes: INSTRUCTION_BYTES, call_sites, divert, bell_offset });

const CODE_SEGMENT_64: u64 = 0x33;
const SYSCALL: [u8; 2] = [0x0f, 0x05];
const MOV_EAX: u8 = 0xb8;
const MOV_ECX: u8 = 0xb9;
const JMP: u8 = 0xe9;
/// Of each of those three, with its operand.
const INSTRUCTION_BYTES: usize = 5;

pub fn registers(pid: Pid) -> nix::Result<Registers> {
    let all = ptrace::getregs(pid)?;
    Ok(Registers {
        is_native: all.cs == CODE_SEGMENT_64,
        next_instruction: all.rip,
        // The kernel sets this result on the way in. The call that would say so outright needs Linux 5.3.
        is_entry: all.rax as i64 == -i64::from(libc::ENOSYS),
        number: all.orig_rax as i64,
        arguments: [all.rdi, all.rsi, all.rdx, all.r10, all.r8, all.r9],
        result: all.rax as i64,
    })
}

/// Each must be `mov eax, NUMBER; syscall`.
fn call_sites(code: &[u8]) -> Option<Vec<Site>> {
    // No compiler puts two zero bytes after a system call, so those four are the distance of a jump.
    let calls = memchr::memmem::find_iter(code, &SYSCALL).filter(|&at| !code[at + 2..].starts_with(&[0, 0]));
    let site = |at: usize| match code[..at] {
        [.., MOV_EAX, low, high, 0, 0] => Some((at - INSTRUCTION_BYTES, i64::from(u16::from_le_bytes([low, high])))),
        _ => None,
    };
    calls.map(site).collect()
}

/// Each `syscall` stays where it is, for the calls that the probe does not want.
fn divert(code: &mut [u8], sites: &[Site], distance: usize) -> Option<Vec<u8>> {
    let instruction = |opcode: u8, operand: i32| [&[opcode][..], &operand.to_le_bytes()].concat();
    let jump = |from: usize, to: usize| instruction(JMP, to as i32 - (from + INSTRUCTION_BYTES) as i32);
    let (mut probe, entry) = (PROBE[..LAYOUT[0]].to_vec(), distance + LAYOUT[1]);
    for &(site, number) in sites {
        let (call, ramp) = (site + INSTRUCTION_BYTES, distance + probe.len());
        let way_back = i32::try_from(entry - call).ok()?.checked_mul(256)?;
        probe.extend(instruction(MOV_ECX, way_back | i32::from(u8::try_from(number).ok()?)));
        probe.extend(jump(ramp + INSTRUCTION_BYTES, entry));
        code[site..call].copy_from_slice(&jump(site, ramp));
    }
    Some(probe)
}

fn bell_offset() -> u64 {
    LAYOUT[2] as u64
}

// SAFETY: the assembly below defines both, with these sizes, and nothing writes to them.
unsafe extern "C" {
    /// The probe's length, and the offsets of its entry and of its bell.
    #[link_name = "ckptrace_probe_layout"]
    safe static LAYOUT: [usize; 3];
    #[link_name = "ckptrace_probe"]
    safe static PROBE: [u8; 512];
}

// SAFETY: here it is only data. In `mtcp_restart` it changes what a C program expects `syscall` to: rax, rcx, r11 and
// the flags.
std::arch::global_asm!(
    r#"
    .pushsection .rodata.ckptrace_probe, "a"
    .globl ckptrace_probe, ckptrace_probe_layout
    .hidden ckptrace_probe, ckptrace_probe_layout
    .balign 8
ckptrace_probe:
.Ldescriptor: .quad 0               # the words of `probe::Setting`
.Lprotection: .quad 0
.Lsignal:     .quad 0
.Lroom:       .quad 0
.Llog:        .quad 0

.Lentry:                            # ecx: the way back to the site's `syscall`, times 256, plus the call's number
    movzx eax, cl
    shr ecx, 8
    lea r11, [rip + .Lentry]
    sub r11, rcx
    mov ecx, edi
    cmp eax, {mmap}
    jne 2f
    mov ecx, r8d
    test edx, [rip + .Lprotection]
    jnz .Lwanted
2:  cmp ecx, [rip + .Ldescriptor]
    je .Lwanted
    jmp r11

.Lwanted:
    add rsp, -128                   # a leaf function keeps its variables below the stack pointer
    push r11
    push rax
    push r9
    push r8
    push r10
    push rdx
    push rsi
    push rdi
    cmp qword ptr [rip + .Llog], 0
    jne .Llogged
    call .Lring                     # the observer may name a room
    mov rdi, [rip + .Lroom]
    test rdi, rdi
    jz .Lleave
    mov esi, {log_bytes}
    mov edx, {read_write}
    mov eax, {mprotect}
    syscall
    call .Lring                     # and, if it is now writable, make it the log
    cmp qword ptr [rip + .Llog], 0
    jne .Llogged
.Lleave:
    pop rdi
    pop rsi
    pop rdx
    add rsp, 24
    pop rax
    pop r11
    sub rsp, -128
    jmp r11

.Llogged:
    sub rsp, 40                     # the stack now holds a record: result, start, end, arguments, number
    lea rsi, [rsp + 8]
    call .Lclock
    mov rdi, [rsp + 40]
    mov rsi, [rsp + 48]
    mov rdx, [rsp + 56]
    mov rax, [rsp + 88]
    syscall
    mov [rsp], rax
    lea rsi, [rsp + 24]
    call .Lclock
    mov rdx, [rip + .Llog]
    mov eax, [rdx]
    and eax, {records} - 1
    imul edi, eax, {record_bytes}
    lea rdi, [rdx + rdi + {header_bytes}]
    mov rsi, rsp
    mov ecx, {record_bytes}
    rep movsb
    inc qword ptr [rdx]
    mov rcx, [rsp + 24]             # ring in each new second, when the log is full, and if the call moved nothing
    cmp rcx, [rdx + 8]
    mov [rdx + 8], rcx
    jne 2f
    cmp eax, {records} - 1
    je 2f
    cmp qword ptr [rsp], 0
    jg 3f
2:  call .Lring
3:  pop rax
    add rsp, 32
    mov [rsp + 48], rax
    add qword ptr [rsp + 56], 2     # past the site's `syscall`
    jmp .Lleave

.Lclock:
    mov edi, {monotonic}
    mov eax, {clock_gettime}
    syscall
    ret

.Lring:
    mov eax, {getpid}
    syscall
    mov edi, eax
    test edi, edi                   # a filter may have failed it, and -1 means every process
    jle .Lbell
    mov esi, [rip + .Lsignal]
    mov eax, {kill}
    syscall
.Lbell:
    ret
.Lend:
    .org ckptrace_probe + 512
ckptrace_probe_layout:
    .quad .Lend - ckptrace_probe, .Lentry - ckptrace_probe, .Lbell - ckptrace_probe
    .popsection
    "#,
    mmap = const libc::SYS_mmap,
    mprotect = const libc::SYS_mprotect,
    clock_gettime = const libc::SYS_clock_gettime,
    getpid = const libc::SYS_getpid,
    kill = const libc::SYS_kill,
    monotonic = const libc::CLOCK_MONOTONIC,
    read_write = const libc::PROT_READ | libc::PROT_WRITE,
    log_bytes = const log::BYTES,
    header_bytes = const log::HEADER_BYTES,
    record_bytes = const log::RECORD_BYTES,
    records = const log::RECORDS,
);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_calls_with_a_plain_number_are_recognised() {
        let close = [MOV_EAX, 3, 0, 0, 0, 0x0f, 0x05, 0xc3];
        let jump_by_0x50f = [JMP, 0x0f, 0x05, 0, 0];
        assert_eq!(call_sites(&[&close[..], &jump_by_0x50f, &close].concat()), Some(vec![(0, 3), (13, 3)]));
        let optimised_read = [0x31, 0xc0, 0x0f, 0x05, 0xc3];
        assert_eq!(call_sites(&[&close[..], &optimised_read].concat()), None);
        assert_eq!(call_sites(&SYSCALL), None);
    }
}
