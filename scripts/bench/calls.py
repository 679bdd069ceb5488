#!/usr/bin/env python3
"""Measures what tracing adds to a call, beside Darshan and strace where they are present.

Each round runs the tools once, in a shuffled order, and times the whole process with its trace written out. The added
time is the median over the rounds of the difference from the untraced run of the same round. Many short rounds cancel
more of a shared machine's drift than a few long ones.
"""

import argparse
import os
import random
import shutil
import statistics
import subprocess
import time
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory

SOURCE = Path(__file__).with_name("loads.c")
UNTRACED = "none"
DXT_SETTINGS = "dxt.conf"


@dataclass(frozen=True)
class Load:
    title: str
    calls: int
    rounds_factor: int = 1
    # Tools that record nothing of it, or that make too few calls to outweigh its setting up.
    without: tuple[str, ...] = ()
    compiler: tuple[str, ...] = ("cc",)
    libraries: tuple[str, ...] = ()


def of_library(title: str, compiler: str, libraries: str = "") -> Load:
    return Load(title, 250_000, 1, ("Darshan", "strace"), tuple(compiler.split()), tuple(libraries.split()))


LOADS = {
    "write": Load("sequential 64-byte write", 500_000),
    "pwrite": Load("random pwrite", 500_000),
    "open": Load("open and close, one path", 250_000, without=("DXT",)),
    "open-many": Load("open and close, 100 paths", 250_000, without=("DXT",)),
    "open-distinct": Load("open and close, 10,000 paths in 10 folders", 250_000, without=("DXT", "strace")),
    "threads": Load("write from 8 threads", 500_000),
    "fwrite": Load("10-byte fwrite", 5_000_000, without=("DXT", "strace")),
    "mpi": Load("MPI_Barrier, one rank", 10_000_000, without=("Darshan", "strace"), compiler=("mpicc", "-DWITH_MPI")),
    "hdf5": of_library("64-byte H5Dwrite", "h5cc -shlib -DWITH_HDF5"),
    "uring": of_library("liburing, one request at a time", "cc -DWITH_QUEUES", "-luring -laio"),
    "uring-batch": of_library("liburing, 16 at a time", "cc -DWITH_QUEUES", "-luring -laio"),
    "aio": of_library("libaio, one request at a time", "cc -DWITH_QUEUES", "-luring -laio"),
    "aio-batch": of_library("libaio, 16 at a time", "cc -DWITH_QUEUES", "-luring -laio"),
    "start": Load("start and exit", 1, rounds_factor=5),
}


@dataclass(frozen=True)
class Tool:
    name: str
    prefix: list[str] = field(default_factory=list)
    variables: dict[str, str] = field(default_factory=dict)
    # A slow tool makes fewer calls, or sits out most rounds.
    divisor: int = 1
    rounds_apart: int = 1


@dataclass(frozen=True)
class Sample:
    nanoseconds_per_call: float
    peak_kibibytes: int
    trace_bytes_per_call: float


def find_tools(ckptrace: str, darshan: Path | None, output: Path) -> list[Tool]:
    script = 'eval "$("$0" env -o "$1")" && printf %s "$LD_PRELOAD"'
    library = subprocess.check_output(["sh", "-c", script, ckptrace, output], text=True)
    tools = [
        Tool(UNTRACED),
        Tool("ckptrace run", [ckptrace, "run", "-o", str(output), "--"]),
        Tool("ckptrace preload", variables={"LD_PRELOAD": library, "CKPTRACE_DIR": str(output)}),
    ]
    if darshan:
        counters = {"LD_PRELOAD": str(darshan), "DARSHAN_ENABLE_NONMPI": "1", "DARSHAN_LOGPATH": str(output)}
        events = counters | {"DXT_ENABLE_IO_TRACE": "1", "DARSHAN_CONFIG_PATH": str(output.with_name(DXT_SETTINGS))}
        tools += [Tool("Darshan counters", variables=counters), Tool("Darshan DXT", variables=events, rounds_apart=8)]
    if shutil.which("strace"):
        tools.append(
            Tool("strace", ["strace", "-f", "-ttt", "-T", "-o", str(output / "log")], divisor=100, rounds_apart=8)
        )
    return tools


def make_room_for_dxt(output: Path, events: int) -> None:
    """DXT drops the events past its allowance, and spends time on zeroing all of it, so it gets just enough."""
    buffer_mebibytes, event_kibibytes = 4 + (16 * events >> 20), 2048 + (40 * events >> 10)
    output.with_name(DXT_SETTINGS).write_text(f"MODMEM {buffer_mebibytes}\nMAX_RECORDS {event_kibibytes} DXT_POSIX\n")


def sample(tool: Tool, program: Path, load: str, calls: int, work: Path, output: Path) -> Sample:
    for folder in (work, output):
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
    calls = max(calls // tool.divisor, 1)
    command = [*tool.prefix, str(program), load, str(calls)]
    start = time.perf_counter_ns()
    result = subprocess.run(command, cwd=work, env=os.environ | tool.variables, capture_output=True, check=True)
    elapsed = time.perf_counter_ns() - start
    trace_bytes = sum(path.stat().st_size for path in output.iterdir())
    return Sample(elapsed / calls, int(result.stdout), trace_bytes / calls)


def print_results(load: Load, samples: dict[str, dict[int, Sample]]) -> None:
    untraced = samples.pop(UNTRACED)
    unit, scale = ("µs", 1000) if load.calls == 1 else ("ns", 1)
    base_time = statistics.median(run.nanoseconds_per_call for run in untraced.values()) / scale
    base_memory = statistics.median(run.peak_kibibytes for run in untraced.values())
    print(f"\n{load.title}: {base_time:,.0f} {unit} untraced")
    print(f"  {'':18}{'added ' + unit:>10}{'quartiles':>20}{'bytes a call':>14}{'added MiB':>11}")
    for name, runs in samples.items():
        pairs = [(run, untraced[number]) for number, run in runs.items()]
        added = [(run.nanoseconds_per_call - base.nanoseconds_per_call) / scale for run, base in pairs]
        low, middle, high = statistics.quantiles(added, method="inclusive")
        size = statistics.median(run.trace_bytes_per_call for run in runs.values())
        memory = (statistics.median(run.peak_kibibytes for run in runs.values()) - base_memory) / 1024
        print(f"  {name:18}{middle:10,.0f}{f'{low:,.0f} to {high:,.0f}':>20}{size:14.1f}{memory:11.1f}", flush=True)


def build(folder: Path, load: Load) -> Path | None:
    if not shutil.which(load.compiler[0]):
        return None
    command = [*load.compiler, "-O2", "-pthread", str(SOURCE.resolve()), "-o", "loads", *load.libraries]
    return None if subprocess.run(command, cwd=folder, check=False).returncode else folder / "loads"


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--load", action="append", choices=LOADS, help="default: all")
    parser.add_argument("--tool", action="append", help="only the tools whose names contain this")
    parser.add_argument("--ckptrace", default="ckptrace", help="the binary to measure")
    parser.add_argument("--darshan", type=Path, help="libdarshan.so, built without MPI")
    parser.add_argument("--rounds", type=int, default=81)
    parser.add_argument("--scale", type=float, default=1, help="multiplies the number of calls")
    # Darshan ignores everything under /dev.
    parser.add_argument("--dir", type=Path, help="where the files go; best a tmpfs outside /dev")
    # On a tmpfs, io_uring hands each request to a kernel thread, which takes a hundred times what is to be measured.
    parser.add_argument("--disk", type=Path, help="where liburing's file goes; not a tmpfs")
    return parser.parse_args()


def main() -> None:
    arguments = parse_arguments()
    order = random.Random(1)
    with TemporaryDirectory(dir=arguments.dir) as name, TemporaryDirectory(dir=arguments.disk) as on_disk:
        output = Path(name).resolve() / "output"
        tools = find_tools(
            os.path.abspath(shutil.which(arguments.ckptrace) or arguments.ckptrace), arguments.darshan, output
        )
        tools = [tool for tool in tools if any(part in tool.name for part in [UNTRACED, *(arguments.tool or [""])])]
        for load_name in arguments.load or LOADS:
            load = LOADS[load_name]
            program = build(output.parent, load)
            if program is None:
                print(f"\n{load.title}: skipped, for want of a compiler or a library")
                continue
            chosen = [tool for tool in tools if not any(part in tool.name for part in load.without)]
            calls = load.calls if load.calls == 1 else int(load.calls * arguments.scale)
            work = Path(on_disk if "uring" in load_name else name) / "work"
            make_room_for_dxt(output, calls)
            rounds = arguments.rounds * load.rounds_factor
            samples: dict[str, dict[int, Sample]] = {tool.name: {} for tool in chosen}
            for number in range(rounds):
                for tool in order.sample(chosen, len(chosen)):
                    if number % tool.rounds_apart == 0 or number == rounds - 1:
                        samples[tool.name][number] = sample(tool, program, load_name, calls, work, output)
            print_results(load, samples)


if __name__ == "__main__":
    main()
