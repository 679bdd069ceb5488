//! Sets one file, as it is now, beside what its save left.

use std::fs::{File, Metadata};
use std::os::unix::fs::FileExt;
use std::path::Path;

use super::saved::{Form, Saved, Written};
use crate::file_times::{self, ROUNDING, SECOND};
use crate::image::GZIP_MAGIC;
use crate::model::report::OnDisk;
use crate::read::Time;
use crate::text;

/// A save that dates its file back does so within this time.
const AFTERCARE: Time = 2 * SECOND;
/// The ninth byte of what `gzip -1` writes, which is how DMTCP calls it.
const GZIP_FASTEST: u8 = 4;

/// `slack` is how far the file system's clock may be from the writer's.
pub fn fault(saved: &Saved, path: &Path, now: &Metadata, slack: Time) -> Option<(OnDisk, String)> {
    let (length, due) = (now.len(), saved.bytes);
    let sizes = || format!("it has {} bytes, and the save left {}", text::count(length), text::count(due));
    let change = saved.written.and_then(|written| change(written, now, slack));
    match saved.form {
        _ if !now.is_file() => Some((OnDisk::Damaged, "is no longer a regular file".into())),
        Form::Image { .. } if length == 0 => Some((OnDisk::Damaged, "is empty".into())),
        Form::Image { logical_bytes, compressed }
            if length != due && may_be_repacked(path, length, logical_bytes, compressed) =>
        {
            Some((OnDisk::Unknown, format!("may have been packed or unpacked: {}", sizes())))
        }
        _ if length < due => Some((OnDisk::Damaged, format!("is cut: {}", sizes()))),
        _ if length > due && (saved.form != Form::Own || change.is_some()) => {
            Some((OnDisk::Unknown, format!("has grown: {}", sizes())))
        }
        _ => change.map(|change| (OnDisk::Unknown, change)),
    }
}

/// A copy and a change in place look the same, so neither proves damage.
fn change(written: Written, now: &Metadata, slack: Time) -> Option<String> {
    let (modified, touched) = (file_times::modified(now), file_times::touched(now));
    let is_after = |time: Time, end: Time| time > end.saturating_add(slack);
    let is_before = |time: Time, start: Time| {
        let rounding = if time % SECOND == 0 { ROUNDING } else { 0 };
        time < start.saturating_sub(slack + rounding)
    };
    let apart = |other: Time| text::seconds(modified.abs_diff(other) as f64 / 1e9);
    // A save may give its file any time, as `cp -p` does, but it cannot set the time of the inode's last change.
    let is_older = is_before(touched, written.from)
        || is_before(modified, written.from) && is_after(touched, written.named.saturating_add(AFTERCARE));
    if is_after(modified, written.until) && is_after(touched, written.until) {
        Some(format!("was changed or copied {} after the save", apart(written.until)))
    } else if is_older {
        Some(format!("is {} older than the save, so it may be another file", apart(written.from)))
    } else {
        None
    }
}

/// Whether an image of the wrong length is in another form than it was written in. It reads only gzip's header.
fn may_be_repacked(path: &Path, length: u64, logical_bytes: u64, was_compressed: bool) -> bool {
    let mut header = [0; 9];
    match File::open(path).and_then(|file| file.read_at(&mut header, 0)) {
        Err(_) => true,
        Ok(count) if count < header.len() => false,
        Ok(_) if header.starts_with(&GZIP_MAGIC) => !was_compressed || header[8] != GZIP_FASTEST,
        Ok(_) => length == logical_bytes,
    }
}

#[cfg(test)]
mod tests {
    use std::time::{Duration, SystemTime};

    use super::*;
    use crate::model::OnDisk::{Damaged, Unknown};

    const PLAIN: Form = Form::Image { logical_bytes: 100, compressed: false };
    const PACKED: Form = Form::Image { logical_bytes: 300, compressed: true };

    /// The save left 100 bytes an hour ago. The file's time is `later_s` after that.
    fn ruling(form: Form, start: &[u8], length: u64, later_s: i64) -> Option<OnDisk> {
        let file = tempfile::NamedTempFile::new().unwrap();
        let saved_s = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs() as i64 - 3600;
        file.as_file().write_all_at(start, 0).unwrap();
        file.as_file().set_len(length).unwrap();
        file.as_file().set_modified(SystemTime::UNIX_EPOCH + Duration::from_secs((saved_s + later_s) as u64)).unwrap();
        let time = saved_s * SECOND;
        let written = Some(Written { from: time, until: time, named: time });
        let saved = Saved { form, bytes: 100, written, ..Saved::default() };
        fault(&saved, file.path(), &file.as_file().metadata().unwrap(), 0).map(|(on_disk, _)| on_disk)
    }

    #[test]
    fn only_a_cut_proves_damage() {
        let (fast, best) = (&b"\x1f\x8b\x08\0\0\0\0\0\x04"[..], &b"\x1f\x8b\x08\0\0\0\0\0\x02"[..]);
        for (form, start, length, later_s, due) in [
            (Form::Own, &[][..], 100, 0, None),
            (Form::Own, &[], 100, -1, None),
            (Form::Own, &[], 200, 0, None),
            (Form::Own, &[], 99, 0, Some(Damaged)),
            (Form::Own, &[], 100, 1, Some(Unknown)),
            (Form::Own, &[], 100, -60, Some(Unknown)),
            (Form::Copy, &[], 101, 0, Some(Unknown)),
            (PLAIN, &[], 99, 0, Some(Damaged)),
            (PLAIN, fast, 30, 0, Some(Unknown)),
            (PACKED, fast, 100, 0, None),
            (PACKED, fast, 99, 0, Some(Damaged)),
            (PACKED, fast, 0, 0, Some(Damaged)),
            (PACKED, best, 90, 0, Some(Unknown)),
            (PACKED, &[], 300, 0, Some(Unknown)),
        ] {
            assert_eq!(ruling(form, start, length, later_s), due, "{form:?} {start:?} {length} {later_s}");
        }
    }
}
