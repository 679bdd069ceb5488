//! What the words in a name say of its file. They add to what the job did with it, and never decide alone.

use crate::paths;

const CHECKPOINT_WORDS: &str = "checkpoint checkpoints checkpointing chk chkpt ckp ckpt ckpts cpt restart restarts rst \
    ncrst resume distcp safetensors pt pth keras orbax wrfrst";
/// They may be part of a longer word.
const CHECKPOINT_STEMS: [&str; 3] = ["checkpoint", "restart", "ckpt"];
/// Programs use these for their state, and for other things too.
const STATE_WORDS: &str = "state states model weights params optimizer optim save saved step epoch iter";
const OUTPUT_WORDS: &str = "analysis animation batch cache chunk diag diagnostics dump frame frames hist history image \
    img metrics movie out output outputs part plot plt pred predictions profile progress report result results sample \
    samples scratch slice stats status thermo traj trajectory vis viz wrfout json txt xml yaml yml";
/// No program goes on from a file with such an ending.
const OUTPUT_ENDINGS: &str = "avi c class cpp csv cube dcd edr err gif gro h h5md html jpeg jpg jsonl lammpstrj lock \
    log md mod mp4 o obj out parquet pdb pdf pid png ppm pvtu py pyc rlib rmeta s so svg tif tiff tng trr tsv vti vtk vtp \
    vtr vts vtu wav xdmf xmf xtc xvg xyz";
/// A program's copy of its last checkpoint but one.
const BACKUP_WORDS: &str = "back backup bak bck deleted old prev previous trash";
/// Formats that a program keeps open, and adds a step to at a time.
const CONTAINER_ENDINGS: &str = "h5 hdf5 hdf he5 nc nc4 bp";
/// Folders that are one file to their user.
const FOLDER_ENDINGS: &str = "bp bp4 bp5 zarr ckpt save";
/// They write files under any name, and take no checkpoints.
const TOOLS: &str = "7z ar as bsdtar cc1 cc1plus clang cpio curl f951 fio gcc git ior ld lld mdtest mold rsync rustc scp \
    split tar unzip wget zip";

/// From the least like a checkpoint's to the most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Name {
    /// Of a format that no program restarts from.
    Foreign,
    Output,
    Plain,
    State,
    Checkpoint,
}

fn is_among(word: &str, words: &str) -> bool {
    words.split(' ').any(|known| known.eq_ignore_ascii_case(word))
}

fn words(name: &str) -> impl DoubleEndedIterator<Item = &str> {
    name.split(|c: char| !c.is_ascii_alphabetic()).filter(|word| !word.is_empty())
}

/// The last part of `name` after a dot that is no number and no compressor's.
fn ending(name: &str) -> &str {
    let mut endings = name.split('.').skip(1).collect::<Vec<_>>().into_iter().rev();
    endings.find(|it| it.starts_with(char::is_alphabetic) && !is_among(it, "gz bz2 xz zst")).unwrap_or_default()
}

impl Name {
    /// `name` is that of one file or folder.
    pub fn of(name: &str) -> Self {
        let has = |known| words(name).any(|word| is_among(word, known));
        let lower = name.to_ascii_lowercase();
        match () {
            _ if is_among(ending(name), OUTPUT_ENDINGS) || lower.starts_with("log.") || lower.contains("tfevents") => {
                Self::Foreign
            }
            // PyTorch keeps any tensors in such files.
            _ if has(OUTPUT_WORDS) && is_among(ending(name), "pt pth safetensors") && !has("checkpoint ckpt model") => {
                Self::Output
            }
            _ if has(CHECKPOINT_WORDS) || CHECKPOINT_STEMS.iter().any(|stem| lower.contains(stem)) => Self::Checkpoint,
            _ if has(OUTPUT_WORDS) => Self::Output,
            _ if has(STATE_WORDS) => Self::State,
            _ => Self::Plain,
        }
    }

    /// What the folder `name` says of all that is in it. A job's own folder may be called anything, so only a name that
    /// is nothing but one such word counts.
    pub fn of_folder(name: &str) -> Self {
        let mut words = words(name).filter(|word| !is_among(word, "global"));
        words.next().filter(|_| words.next().is_none()).map_or(Self::Plain, Self::of)
    }
}

pub fn is_backup(path: &str) -> bool {
    let name = paths::base(path);
    words(name).any(|word| is_among(word, BACKUP_WORDS)) || name.ends_with(['~', '#'])
}

pub fn is_container(name: &str) -> bool {
    is_among(ending(name), CONTAINER_ENDINGS)
}

pub fn is_one_file(folder: &str) -> bool {
    is_among(ending(paths::base(folder)), FOLDER_ENDINGS)
}

pub fn first_word(name: &str) -> &str {
    words(name).next().unwrap_or_default()
}

/// Compilers have names such as `x86_64-linux-gnu-ld.bfd`.
pub fn is_tool(program: &str) -> bool {
    let mut parts = paths::base(program).split('.').next().unwrap_or_default().rsplit('-');
    parts
        .find(|part| !part.starts_with(|c: char| c.is_ascii_digit()) || *part == "7z")
        .is_some_and(|it| is_among(it, TOOLS))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_ending_outweighs_a_word() {
        for (names, due) in [
            ("restart.log checkpoint.o traj.xtc log.lammps frame_1.vtk.gz", Name::Foreign),
            ("dump.100 plt00010 samples_3.pt frame_1.dat results.json", Name::Output),
            ("melt.0.100 ocean.2.nc", Name::Plain),
            ("step_5 state.bin", Name::State),
            ("model_1.pt chk00010 wrfrst_d01_2020-01-01 dump.restart Checkpoint.json myRestartFile", Name::Checkpoint),
        ] {
            names.split(' ').for_each(|name| assert_eq!(Name::of(name), due, "{name}"));
        }
    }
}
