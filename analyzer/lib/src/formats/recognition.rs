//! Tells a file's format by its content, and by its name where the content has been lost.

use std::path::Path;

use super::input::{Fault, Input};
use super::{dcp, gromacs, gzip, hdf5, lammps, netcdf, npy, safetensors, zip};

const HEAD: usize = 4096;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// Also netCDF-4.
    Hdf5,
    NetCdf,
    Zip,
    /// The `.metadata` of torch.distributed.checkpoint.
    DcpIndex,
    Safetensors,
    Npy,
    Gzip,
    Gromacs,
    Lammps,
}

impl Format {
    pub fn name(self) -> &'static str {
        match self {
            Self::Hdf5 => "HDF5",
            Self::NetCdf => "netCDF",
            Self::Zip => "zip",
            Self::DcpIndex => "PyTorch metadata",
            Self::Safetensors => "safetensors",
            Self::Npy => "npy",
            Self::Gzip => "gzip",
            Self::Gromacs => "GROMACS checkpoint",
            Self::Lammps => "LAMMPS restart",
        }
    }

    /// Whether programs use it for nothing but checkpoints.
    pub fn is_for_restarts(self) -> bool {
        matches!(self, Self::DcpIndex | Self::Gromacs | Self::Lammps)
    }

    pub(super) fn by_name(path: &Path) -> Option<Self> {
        promise_of(path).map(|promise| promise.0)
    }

    fn signatures(self) -> &'static [&'static [u8]] {
        match self {
            Self::Hdf5 => &[hdf5::SIGNATURE],
            Self::NetCdf => &netcdf::SIGNATURES,
            Self::Zip => &[zip::FIRST_ENTRY, zip::NO_ENTRIES],
            Self::Npy => &[npy::SIGNATURE],
            Self::Gzip => &[gzip::SIGNATURE],
            Self::Gromacs => &[gromacs::SIGNATURE],
            Self::Lammps => &[lammps::SIGNATURE],
            Self::DcpIndex | Self::Safetensors => &[],
        }
    }
}

/// The format that a name promises, and whether no other format goes by that name.
fn promise_of(path: &Path) -> Option<(Format, bool)> {
    Some(match path.extension()?.to_str()?.to_ascii_lowercase().as_str() {
        "h5" | "hdf5" | "h5md" => (Format::Hdf5, true),
        "nc" | "nc4" => (Format::NetCdf, true),
        "npz" | "zip" | "keras" => (Format::Zip, true),
        // Before version 1.6, PyTorch wrote pickles.
        "pt" | "pth" | "distcp" => (Format::Zip, false),
        "safetensors" => (Format::Safetensors, true),
        "npy" => (Format::Npy, true),
        "gz" | "tgz" => (Format::Gzip, true),
        "cpt" => (Format::Gromacs, false),
        _ => return None,
    })
}

pub enum Recognition {
    Content(Format),
    /// The file is not what its name promises.
    NameOnly(Format, Fault),
    None,
}

impl Recognition {
    pub fn of(path: &Path, input: Input) -> Self {
        let (head, promise) = (input.first(HEAD), promise_of(path));
        if let Some(format) = by_content(path, &head, input) {
            return Self::Content(format);
        }
        let Some((format, is_exclusive)) = promise else { return Self::None };
        let is_cut = |format: Format| format.signatures().iter().any(|signature| signature.starts_with(&head));
        let name = format.name();
        let fault = match format {
            // A rank that has nothing to save leaves an empty file.
            _ if head.is_empty() && dcp::is_dcp_data(path) => return Self::None,
            _ if head.is_empty() => Fault::Damaged("is empty".into()),
            _ if head.iter().all(|&byte| byte == 0) => {
                Fault::Damaged(format!("has zeros where its {name} header should be"))
            }
            _ if is_cut(format) || format == Format::NetCdf && is_cut(Format::Hdf5) => {
                Fault::Damaged("is cut inside its header".into())
            }
            Format::Safetensors if head.len() <= 8 || head[8] == b'{' => return Self::Content(format),
            _ if is_exclusive => Fault::InDoubt(format!("has the name of the {name} format, but not its header")),
            _ => return Self::None,
        };
        Self::NameOnly(format, fault)
    }

    pub fn format(&self) -> Option<Format> {
        match self {
            Self::Content(format) | Self::NameOnly(format, _) => Some(*format),
            Self::None => None,
        }
    }
}

fn by_content(path: &Path, head: &[u8], input: Input) -> Option<Format> {
    use Format::*;
    let is_signed = |format: &Format| format.signatures().iter().any(|signature| head.starts_with(signature));
    // The first member of a tar archive lies just where HDF5 looks for a file after a user block.
    let is_tar = head.get(257..262) == Some(b"ustar");
    match [Hdf5, NetCdf, Zip, Npy, Gzip, Gromacs, Lammps].into_iter().find(is_signed) {
        _ if safetensors::is_header(head) => Some(Safetensors),
        Some(format) => Some(format),
        None if dcp::is_index(path, head) => Some(DcpIndex),
        None if lammps::is_part(head, input) => Some(Lammps),
        None => (!is_tar && hdf5::find_superblock(input).is_some()).then_some(Hdf5),
    }
}

#[cfg(test)]
mod tests {
    use crate::formats::testing::{assert_damaged, assert_in_doubt};
    use crate::formats::{Condition, inspect_bytes};

    #[test]
    fn a_name_speaks_where_the_content_is_lost() {
        for name in ["x.pt", "x.h5", "x.safetensors", "x.npy", "x.NPZ", "x.nc", "x.gz", "x.cpt"] {
            assert_damaged(name, b"", "is empty");
            assert_damaged(name, &[0; 5000], "has zeros");
        }
        assert_damaged("x.nc", b"\x89HD", "is cut");
        assert_in_doubt("x.h5", b"version https://git-lfs", "but not its header");
    }

    #[test]
    fn other_files_are_unknown() {
        let mut tar = [vec![b'a'; 512], b"\x89HDF\r\n\x1a\n".into()].concat();
        tar[257..262].copy_from_slice(b"ustar");
        for (name, bytes) in [
            ("legacy.pt", &b"\x80\x02\x8a\x0al\xfc\x9cF\xf9 j\xa8P\x19."[..]),
            ("__1_0.distcp", b""),
            ("x.ckpt", &[0; 100]),
            ("x.bin", b"\x0a\0\0\0\0\0\0\0{\"step\":1}"),
            ("x.tar", &tar),
        ] {
            assert_eq!(inspect_bytes(name, bytes).condition, Condition::Unknown, "{name}");
        }
    }
}
