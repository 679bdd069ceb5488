//! The environment as the kernel passes it: a list, whose entries may repeat a name or have none.
//!
//! `Command::env` sorts the list and drops such entries. DMTCP's `--modify-env`, for one, depends on the order.

#![allow(unsafe_code)]

use std::ffi::{CStr, c_char};
use std::os::unix::process::CommandExt;
use std::process::Command;

unsafe extern "C" {
    static mut environ: *const *const c_char;
}

pub fn entries() -> Vec<Vec<u8>> {
    // SAFETY: `environ` is null, or a list of C strings that a null ends. No thread of this program changes it.
    unsafe {
        let list = environ;
        let entries = (0..).map_while(|index| (!list.is_null()).then(|| *list.add(index)));
        entries.take_while(|entry| !entry.is_null()).map(|entry| CStr::from_ptr(entry).to_bytes().into()).collect()
    }
}

/// Makes `entries` the environment of `command`, on which no `env` method may be called.
pub fn replace_for(command: &mut Command, entries: Vec<Vec<u8>>) {
    // Leaked, since the list is still this process's own after an `exec` that failed.
    let strings = entries.into_iter().map(|entry| [&entry[..], b"\0"].concat().leak().as_ptr().cast::<c_char>());
    let list = strings.chain([std::ptr::null()]).collect::<Vec<_>>().leak().as_ptr() as usize;
    // SAFETY: the closure only stores a pointer to a list that lives for ever, in a process with one thread.
    unsafe {
        command.pre_exec(move || {
            environ = list as *const *const c_char;
            Ok(())
        })
    };
}
