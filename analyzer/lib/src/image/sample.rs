//! An even sample of what the images hold, and what each compressor makes of it.

use std::io::{self, Seek, Write};
use std::process::{Command, Stdio};
use std::time::Instant;

use serde::Serialize;

/// What pigz gives to one thread, and twice what lz4 looks back on.
const PIECE: usize = 128 << 10;
const MOST_PIECES: usize = 96;

/// Keeps one piece out of each so many, and doubles that number whenever it is full.
#[derive(Default)]
pub struct Sample {
    bytes: Vec<u8>,
    doublings: u32,
    seen: u64,
}

impl Sample {
    pub fn add(&mut self, page: &[u8]) {
        if self.bytes.len() >= MOST_PIECES * PIECE {
            (1..MOST_PIECES / 2)
                .for_each(|kept| self.bytes.copy_within(2 * kept * PIECE..(2 * kept + 1) * PIECE, kept * PIECE));
            self.bytes.truncate(MOST_PIECES / 2 * PIECE);
            self.doublings += 1;
        }
        if (self.seen / PIECE as u64).trailing_zeros() >= self.doublings {
            self.bytes.extend(page);
        }
        self.seen += page.len() as u64;
    }

    /// Runs each compressor that is installed, one after another.
    pub fn try_compressors(&self) -> io::Result<Vec<Trial>> {
        let mut file = tempfile::tempfile()?;
        file.write_all(&self.bytes)?;
        let mut trial = |compressor: Compressor| {
            file.rewind()?;
            let mut command = Command::new(compressor.name());
            command.arg(compressor.level()).stdin(file.try_clone()?).stdout(Stdio::piped()).stderr(Stdio::null());
            let began = Instant::now();
            let Ok(mut child) = command.spawn() else { return Ok(Trial { compressor, ratio: None, speed: None }) };
            let packed = io::copy(&mut child.stdout.take().expect("it is piped"), &mut io::sink())?;
            let (whole, seconds) =
                (child.wait()?.success().then_some(self.bytes.len() as f64), began.elapsed().as_secs_f64());
            Ok(Trial {
                compressor,
                ratio: whole.map(|whole| whole / packed as f64),
                speed: whole.map(|whole| whole / seconds),
            })
        };
        [Compressor::Gzip, Compressor::Pigz, Compressor::Zstd, Compressor::Lz4].into_iter().map(&mut trial).collect()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Compressor {
    Gzip,
    Pigz,
    Zstd,
    Lz4,
}

impl Compressor {
    pub fn name(self) -> &'static str {
        match self {
            Self::Gzip => "gzip",
            Self::Pigz => "pigz",
            Self::Zstd => "zstd",
            Self::Lz4 => "lz4",
        }
    }

    /// The one that DMTCP gives to gzip, or else the program's default.
    pub fn level(self) -> &'static str {
        if self == Self::Zstd { "-3" } else { "-1" }
    }

    /// DMTCP runs whatever is called gzip, but restarts only from gzip's format.
    pub fn restarts(self) -> bool {
        matches!(self, Self::Gzip | Self::Pigz)
    }
}

/// Both figures are unknown if the program is not installed.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Trial {
    #[serde(rename = "name")]
    pub compressor: Compressor,
    /// Bytes of the sample for each compressed byte.
    pub ratio: Option<f64>,
    /// Bytes of the sample a second.
    pub speed: Option<f64>,
}
