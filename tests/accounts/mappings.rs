//! Mapped files get an estimate, which is in no total.

use libtest_mimic::Trial;
use serde_json::Value;

use super::traced;
use crate::support::needs;
use crate::support::{Sandbox, number, trial_if};

const MIB: u64 = 1 << 20;

pub fn tests() -> Vec<Trial> {
    let name = "accounts::mappings::a_mapped_checkpoint_is_a_restart_with_a_size".into();
    let mut trials = trials![the_estimate_follows_what_was_touched: ["python3"], a_killed_process_has_no_estimate: ["python3"], libraries_may_write_over_these_functions: ["python3"]];
    trials.push(trial_if(needs::python("safetensors"), name, a_mapped_checkpoint_is_a_restart_with_a_size));
    trials
}

/// The kernel maps the neighbours of a page that is touched, up to a huge page.
#[track_caller]
fn assert_about(estimate: &Value, touched: u64) {
    assert!((touched..=touched + 4 * MIB).contains(&number(estimate)), "{estimate} for {touched}");
}

fn the_estimate_follows_what_was_touched() {
    let sandbox = Sandbox::new();
    let script = "import mmap, os
def mapping(name, access):
    with open(name, 'r+b') as file: return mmap.mmap(file.fileno(), 0, access=access)
MIB = 1 << 20
with mapping('closed', mmap.ACCESS_READ) as bytes_: bytes_[8 * MIB:24 * MIB]
with mapping('untouched', mmap.ACCESS_READ): pass
with mapping('grown', mmap.ACCESS_WRITE) as bytes_:
    bytes_[:8 * MIB] = bytes(8 * MIB)
    bytes_.resize(64 * MIB)
    bytes_[56 * MIB:] = bytes(8 * MIB)
left = mapping('left', mmap.ACCESS_COPY)
left[:]
os._exit(0)";
    sandbox.write("touch.py", script);
    sandbox.shell("head -c 32M /dev/zero | tee closed untouched grown >left");
    let (_, report) = traced(&sandbox, "python3 -B touch.py");
    for (name, touched) in [("closed", 16 * MIB), ("untouched", 0), ("grown", 16 * MIB), ("left", 32 * MIB)] {
        let file = sandbox.file(&report, name);
        assert_about(&file["estimated_mapped_bytes"], touched);
        assert_eq!([&file["bytes_read"], &file["bytes_written"]], [0, 0]);
    }
    assert_eq!(report["totals"]["bytes_written"], 0);
    let text = sandbox.ckptrace(&["report", "trace"]).stdout;
    assert!(text.contains("left was mapped; an estimated 32 MiB") && !text.contains("100%"), "{text}");
}

/// As UCX does. It must find glibc's own `munmap`, or it would not hear of what `free` gives back.
fn libraries_may_write_over_these_functions() {
    let sandbox = Sandbox::new();
    let script = "import ctypes, mmap, os
address = lambda library, name: ctypes.cast(ctypes.CDLL(library)[name], ctypes.c_void_p).value
assert all(address(None, name) == address('libc.so.6', name) for name in ['munmap', 'mremap'])
stub = address(None, 'mmap')
assert ctypes.CDLL(None).mprotect(ctypes.c_void_p(stub & -mmap.PAGESIZE), 2 * mmap.PAGESIZE, 7) == 0
ctypes.memset(stub, 0xcc, 32)
mmap.mmap(os.open('in', os.O_RDWR), 0).read()
os._exit(0)";
    sandbox.write("patch.py", script);
    sandbox.write("in", "some bytes");
    assert_eq!(sandbox.file(&traced(&sandbox, "python3 -B patch.py").1, "in")["estimated_mapped_bytes"], 10);
}

fn a_killed_process_has_no_estimate() {
    let sandbox = Sandbox::new();
    sandbox.write("in", "some bytes");
    let script = "import mmap, os; kept = mmap.mmap(os.open('in', os.O_RDWR), 0); kept[0]; os.kill(os.getpid(), 9)";
    let (_, report) = traced(&sandbox, &format!("python3 -B -c \"{script}\" || true"));
    let file = sandbox.file(&report, "in");
    assert!(file["maps"] == 1 && file["estimated_mapped_bytes"].is_null(), "{file}");
}

fn a_mapped_checkpoint_is_a_restart_with_a_size() {
    let sandbox = Sandbox::new();
    let script = "import numpy, os, safetensors.numpy as st
if os.path.exists('ckpt.safetensors'):
    with st.safe_open('ckpt.safetensors', 'numpy') as file: file.get_tensor('a').sum()
else:
    st.save_file({name: numpy.ones(2 << 20) for name in 'ab'}, 'ckpt.safetensors')";
    sandbox.write("train.py", script);
    sandbox.shell("for run in 1 2; do ckptrace run -o trace --checkpoint-files 'ckpt.*' -- python3 -B train.py; done");
    let restart = &sandbox.report("trace")["restarts"][0];
    assert_eq!(restart["mapped_bytes"], sandbox.size("ckpt.safetensors"));
    assert_about(&restart["estimated_mapped_bytes"], 16 * MIB);
    assert!(sandbox.ckptrace(&["report", "trace"]).stdout.contains("Restart 1 mapped 32.0 MiB, and used an estimated"));
}
