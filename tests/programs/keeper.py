"""Usage: keeper.py KIND. Makes six steps that each add to the state in a file, and waits for `go-N` before step N."""

import mmap
import os
import sqlite3
import sys
import time
from collections.abc import Iterator
from pathlib import Path

STEPS = range(6)


def closed() -> Iterator[object]:
    Path("state").write_text("0")
    for step in STEPS:
        yield None
        with open("state", "r+") as state, open("log", "a") as log:
            total = int(state.read()) + step
            state.seek(0)
            state.write(str(total))
            print(step, file=log)
        os.mkdir(f"output-{step}")
    yield Path("state").read_text(), Path("log").read_text()


def held() -> Iterator[object]:
    Path("state").write_bytes(bytes(8))
    state = os.open("state", os.O_RDWR)
    for step in STEPS:
        yield None
        os.pwrite(state, bytes([os.pread(state, 1, 0)[0] + step]), 0)
    yield Path("state").read_bytes()


def mapped() -> Iterator[object]:
    Path("state").write_bytes(bytes(8192))
    state = os.open("state", os.O_RDWR)
    view = mmap.mmap(state, 0)
    # Python keeps a duplicate, and the mapping is to be all that the process has of the file.
    os.closerange(state, state + 2)
    for step in STEPS:
        yield None
        view[0] += step
    yield Path("state").read_bytes()[:8]


def database() -> Iterator[object]:
    connection = sqlite3.connect("state")
    connection.execute("create table steps (number integer primary key, padding)")
    for step in STEPS:
        yield None
        with connection:
            connection.execute("insert into steps values (?, ?)", (step, bytes(9000)))
    yield connection.execute("select number from steps").fetchall()


def hdf5() -> Iterator[object]:
    import h5py

    with h5py.File("state", "w") as state:
        total = state.create_dataset("total", data=[0] * 50_000)
        for step in STEPS:
            yield None
            total[:] += step
            state.create_dataset(f"step-{step}", data=[step] * 9000)
            state.flush()
    with h5py.File("state") as state:
        yield {name: int(data[-1]) for name, data in state.items()}


for number, result in enumerate(globals()[sys.argv[1]]()):
    if result is not None:
        Path("result").write_text(repr(result))
        break
    Path(f"../at-{number}").touch()
    while not os.path.exists(f"../go-{number}"):
        time.sleep(0.01)
