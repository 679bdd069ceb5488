//! Judges whether a build of `mtcp_restart` can take a probe, and works out what to write where.

use goblin::elf::{Elf, header, program_header};

use super::cpu;
use crate::capture::target::NATIVE_MACHINE;

/// The calls that can use the image.
const DIVERTED: [i64; 5] = [libc::SYS_read, libc::SYS_pread64, libc::SYS_lseek, libc::SYS_close, libc::SYS_mmap];
/// With one of these, the probe's signal might be noticed, or its log shared.
const REFUSED: [i64; 4] = [libc::SYS_rt_sigaction, libc::SYS_rt_sigprocmask, libc::SYS_clone, libc::SYS_clone3];

/// The place of a system call in some code, and its number.
pub type Site = (usize, i64);

/// What a CPU needs to have a probe.
#[derive(Clone, Copy)]
pub struct ProbeCode {
    pub page_bytes: u64,
    /// How much of a site `divert` changes.
    pub diversion_bytes: usize,
    /// Every system call of some code; `None` unless the number of each is plain to see.
    pub call_sites: fn(&[u8]) -> Option<Vec<Site>>,
    pub divert: Divert,
    /// Where in the probe a process stands that has rung.
    pub bell_offset: fn() -> u64,
}

/// Sends sites through a probe that will lie so many bytes after the start of their code, and returns that probe.
type Divert = fn(&mut [u8], &[Site], usize) -> Option<Vec<u8>>;

pub struct Program {
    pub cpu: ProbeCode,
    /// Of the code, in memory and in the file.
    pub address: u64,
    pub offset: u64,
    pub code: Vec<u8>,
    /// The code with its calls sent through the probe.
    pub diverted: Vec<u8>,
    pub probe: Vec<u8>,
    /// From the code to the probe, which takes the unused end of the code's last page.
    pub distance: u64,
}

impl Program {
    /// `None` unless `file` is a static program in which every system call is plain to see.
    pub fn recognise(file: &[u8]) -> Option<Self> {
        let (cpu, elf) = (cpu::PROBE_CODE?, Elf::parse(file).ok()?);
        if (elf.header.e_type, elf.header.e_machine) != (header::ET_EXEC, NATIVE_MACHINE) || elf.interpreter.is_some() {
            return None;
        }
        let segments = || elf.program_headers.iter().filter(|segment| segment.p_type == program_header::PT_LOAD);
        let [text] = segments().filter(|segment| segment.is_executable()).collect::<Vec<_>>()[..] else { return None };
        // Older linkers put constants in the same segment.
        let sections = || elf.section_headers.iter().filter(|section| section.is_executable());
        let address = sections().map(|section| section.sh_addr).min()?;
        let end = sections().map(|section| section.sh_addr.saturating_add(section.sh_size)).max()?;
        let text_end = text.p_vaddr.checked_add(text.p_filesz).filter(|&text_end| end <= text_end)?;
        let offset = text.p_offset.checked_add(address.checked_sub(text.p_vaddr)?)?;
        let code = file.get(offset as usize..)?.get(..(end - address) as usize)?.to_vec();

        let mut sites = (cpu.call_sites)(&code)?;
        if sites.iter().any(|(_, number)| REFUSED.contains(number)) {
            return None;
        }
        sites.retain(|(_, number)| DIVERTED.contains(number));
        let spare = text_end.checked_next_multiple_of(8)?..text_end.checked_next_multiple_of(cpu.page_bytes)?;
        let (mut diverted, distance) = (code.clone(), spare.start - address);
        let probe = (cpu.divert)(&mut diverted, &sites, distance as usize)?;

        let is_spare = text.p_memsz == text.p_filesz
            && segments().all(|other| other.p_vaddr < text_end || other.p_vaddr >= spare.end);
        let fits = probe.len() as u64 <= spare.end - spare.start;
        // The kernel writes a page at a time, and the observer may be killed between two.
        let is_torn = |&(site, _): &Site| {
            let (first, last) = (address + site as u64, address + (site + cpu.diversion_bytes - 1) as u64);
            first / cpu.page_bytes != last / cpu.page_bytes
        };
        (is_spare && fits && !sites.iter().any(is_torn)).then_some(Self {
            cpu,
            address,
            offset,
            code,
            diverted,
            probe,
            distance,
        })
    }

    /// Where the code lies in a mapping of `bytes` from `offset` in the file, if that holds it and the probe.
    pub fn place_in(&self, offset: u64, bytes: u64) -> Option<u64> {
        let place = self.offset.checked_sub(offset)?;
        (place + self.distance + self.probe.len() as u64 <= bytes).then_some(place)
    }
}
