//! The header that says whose image it is.

use serde::Serialize;

use super::Folders;
use super::format::{Area, SIGNATURE, c_string, word};
use crate::{dmtcp, mana, text};

/// Whose image it is.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Identity {
    /// `v2.0` from DMTCP 3.x, `v4.0` from 4.x and 5.0.
    pub format: &'static str,
    pub program: Option<String>,
    /// After a restart the header names the program that restored the process, so this is found among the mappings.
    pub executable: Option<String>,
    /// DMTCP's name for the process, which lasts through checkpoints and restarts.
    pub process: Option<String>,
    pub generation: Option<u32>,
    /// DMTCP's name for the job.
    pub computation: Option<String>,
    /// How many processes the job had, and so how many images its checkpoint has.
    pub processes: Option<u32>,
    /// Only `v2.0` has them in its header.
    #[serde(skip)]
    pub folders: Option<Folders>,
    /// Where `clock_gettime`, `getcpu`, `gettimeofday` and `time` lay in the kernel's vDSO. Only `v4.0` has them.
    #[serde(skip)]
    pub vdso_offsets: Option<[u64; 4]>,
}

impl Identity {
    pub(super) fn of_v4(header: &[u8]) -> Self {
        Self {
            format: "v4.0",
            program: Some(text::from_bytes(c_string(&header[256..1280]))),
            executable: Some(text::from_bytes(c_string(&header[1280..2304])))
                .filter(|path| !dmtcp::is_loader(path) && !mana::is_loader(path)),
            process: Some(process_name(&header[32..])),
            generation: Some(word(header, 100) as u32),
            computation: Some(process_name(&header[80..])),
            processes: Some(word(header, 128) as u32),
            folders: None,
            vdso_offsets: Some([136, 144, 152, 160].map(|place| word(header, place))),
        }
    }

    /// After a tag and eight numbers come five strings, each led by its length. Then come the process and its parent,
    /// four numbers, and the computation and its size.
    pub(super) fn of_v2(header: &[u8]) -> Self {
        let Some(numbers) = header[SIGNATURE.len()..].strip_prefix(b"v2.0\nProcessInfo:\0") else {
            return Self { format: "v2.0", ..Self::default() };
        };
        let mut rest = &numbers[32..];
        let mut string = || {
            let (length, after) = rest.split_first_chunk()?;
            let (bytes, after) = after.split_at_checked(u32::from_le_bytes(*length) as usize)?;
            rest = after;
            Some(bytes)
        };
        let [program, executable, _host, at_launch, at_checkpoint] = std::array::from_fn(|_| string());
        let ids = at_checkpoint.and(rest.get(..108));
        Self {
            format: "v2.0",
            program: program.map(text::from_bytes),
            executable: executable.map(text::from_bytes).filter(|path| !dmtcp::is_loader(path)),
            process: ids.map(process_name),
            generation: Some(word(numbers, 28) as u32),
            computation: ids.map(|ids| process_name(&ids[80..])),
            processes: ids.map(|ids| (word(ids, 100) >> 32) as u32),
            folders: at_launch.zip(at_checkpoint).and_then(|(first, second)| Folders::new(first, second)),
            vdso_offsets: None,
        }
    }

    /// Takes `mapping` for the executable if that is not known yet and it has the program's name.
    pub(super) fn look_for_executable(&mut self, mapping: &Area) {
        let path = mapping.path();
        let is_program = path.rsplit_once('/').is_some_and(|(_, file)| match self.program.as_deref() {
            // MANA's loader has put the application before any other file but the libraries.
            Some(program) if mana::is_loader(program) => !file.contains(".so"),
            program => Some(file) == program,
        });
        if self.executable.is_none() && is_program && !mapping.shared {
            self.executable = Some(path.into());
        }
    }
}

/// A host, a time and a pid, put as in the name of an image.
pub fn process_name(id: &[u8]) -> String {
    format!("{:x}-{}-{:x}", word(id, 0), word(id, 16) as u32, word(id, 8))
}
