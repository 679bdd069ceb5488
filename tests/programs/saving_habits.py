"""Usage: saving_habits.py HABIT

Computes and saves four times, in one of the ways that programs do. HABIT names a function below.
"""

import ctypes
import mmap
import os
import shutil
import sys
import tempfile
import threading
import time

MIB = 1 << 20
STEP_S = 0.4


def compute(seconds=STEP_S):
    end = time.time() + seconds
    while time.time() < end:
        pass


def write(name, size=MIB, pause_s=0.0):
    with open(name, "wb", buffering=0) as file:
        for _ in range(4):
            file.write(bytes(size // 4))
            if pause_s:
                time.sleep(pause_s / 4)


def rename_unseen(old, new):
    """ctypes finds the function in the C library itself, past any preload."""
    assert ctypes.CDLL("libc.so.6").rename(old.encode(), new.encode()) == 0


def five_files(step):
    for part in range(5):
        write(f"field_{step}_{part}.bin")
        time.sleep(0.05)
    compute(1.1)


def slow_parts(step):
    for part in range(3):
        write(f"field_{step}_{part}.bin")
        time.sleep(0.15)


def one_slow_file(step):
    write(f"field_{step}.bin", pause_s=0.4)
    compute(0.2)


def in_a_thread(step):
    threading.Thread(target=write, args=(f"field_{step}.bin", MIB, 0.2)).start()
    compute(0.8)


def in_a_joined_thread(step):
    thread = threading.Thread(target=write, args=(f"field_{step}.bin", MIB, 0.2))
    thread.start()
    thread.join()


def start_child(step):
    if (child := os.fork()) == 0:
        write(f"field_{step}.bin", pause_s=0.2)
        os._exit(0)
    return child


def in_a_child(step):
    start_child(step)
    compute(0.8)


def in_an_awaited_child(step):
    os.waitpid(start_child(step), 0)


def renamed_unseen_while_open(step):
    descriptor, name = tempfile.mkstemp(prefix=".tmp", dir=".")
    os.write(descriptor, bytes(MIB))
    rename_unseen(name, f"field_{step}.bin")
    os.close(descriptor)


def renamed_unseen_when_closed(step):
    write("field.tmp")
    rename_unseen("field.tmp", f"field_{step}.bin")


def renamed_unseen_over_the_last(step):
    write(f".tmp{step}Ab3xYz")
    rename_unseen(f".tmp{step}Ab3xYz", "field.bin")


def staged(step):
    with tempfile.TemporaryDirectory(dir=os.environ.get("TMPDIR", "/dev/shm")) as folder:
        write(f"{folder}/draft", pause_s=0.1)
        shutil.move(f"{folder}/draft", f"field_{step}.bin")


def overwritten(_):
    write("field.bin")


def rotated(step):
    if step > 1:
        os.rename("field.bin", "field.bin.old")
    write("field.bin")


def with_a_second_name(step):
    write(f"epoch={step}.ckpt")
    write("last.ckpt")


def synced_with_its_log(step):
    with open(f"field_{step}.bin", "wb", buffering=0) as file, open("run.log", "ab", buffering=0) as log:
        file.write(bytes(MIB))
        log.write(bytes(8 * MIB))
        os.fsync(log.fileno())
        os.fsync(file.fileno())


def updated(step):
    with open("state.chk", "r+b", buffering=0) as file:
        for place in range(16):
            file.seek((6 * place + step) * MIB)
            file.write(bytes(MIB // 16))


def read_back(step):
    write(f"field_{step}.bin")
    if (child := os.fork()) == 0:
        with open(f"field_{step}.bin", "rb") as file:
            file.read()
        os._exit(0)
    os.waitpid(child, 0)


def mapped(step):
    with open(f"field_{step}.bin", "w+b") as file:
        file.truncate(MIB)
        with mmap.mmap(file.fileno(), MIB) as memory:
            memory[:] = bytes([step]) * MIB


def drifting(step):
    rank = int(os.environ["PMI_RANK"])
    write(f"field_{step}_{rank}.bin", MIB // 16)
    compute(0.15 * rank)


def frames(step):
    write(f"frame_{step}.dat")


def trajectory(_):
    with open("positions.bin", "ab") as file:
        file.write(bytes(MIB))


def scratch(step):
    write(f"integrals.{step}")
    os.remove(f"integrals.{step}")


def rivals(step):
    write(f"pressure_{step}.bin")
    compute(0.2)
    write(f"velocity.{step}", 2 * MIB)


for step in range(1, 5):
    compute()
    globals()[sys.argv[1]](step)
compute()
