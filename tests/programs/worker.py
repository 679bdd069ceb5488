"""Usage: worker.py update|log|hdf5 STEPS. Each step builds on the files, so one that is made twice shows in them."""

import os
import struct
import sys
import time

kind, steps = sys.argv[1], int(sys.argv[2])


def each_step():
    for step in range(steps):
        yield step
        time.sleep(0.01)


def update():
    """Adds to numbers in two files that were there before: one that it holds, and one that it opens each time."""
    with open("held", "r+b", buffering=0) as held:
        for step in each_step():
            with open("reopened", "r+b", buffering=0) as reopened:
                for file in held, reopened:
                    (count,) = struct.unpack("q", os.pread(file.fileno(), 8, step % 4 * 8))
                    os.pwrite(file.fileno(), struct.pack("q", count + 1), step % 4 * 8)


def log():
    """Appends to a closed log, and now and then rotates it, replaces its state and makes a folder."""
    for step in each_step():
        with open("log", "a") as file:
            print(step, file=file)
        if step % 25 == 24:
            with open("state") as old, open("state.new", "x") as new:
                new.write(f"{old.read()}{step}\n")
            os.rename("state.new", "state")
            os.mkdir(f"part-{step}")
            os.rename("log", f"part-{step}/log")


def hdf5():
    import h5py

    with h5py.File("fields.h5", "w") as file:
        total = file.create_dataset("total", (100,), "i8")
        rows = file.create_dataset("rows", (0, 100), "i8", maxshape=(None, 100), chunks=(4, 100))
        for step in each_step():
            total[:] = total[:] + step
            rows.resize(step + 1, axis=0)
            rows[step] = total[:]
            if step % 10 == 0:
                file.flush()


{"update": update, "log": log, "hdf5": hdf5}[kind]()
