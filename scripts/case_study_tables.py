#!/usr/bin/env python3
"""Prints the tables of docs/reference/case-study.md from the folder that case-study.sh has filled."""

import json
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

MIB = 1 << 20
PROGRAMS = ("bt", "cg", "sp")
WAYS = {"no-gzip": "no", "gzip": "yes"}
Json = Any

# León, Franco, Rexachs and Luque, tables I to III and the text after them, in the columns of the tables below.
PUBLISHED_FILES = {
    ("bt", "no-gzip"): ["4", "73–74", "19", "19", "6.5", "331"],
    ("bt", "gzip"): ["4", "28", "2.4", "2.5", "6.5", "–"],
    ("cg", "no-gzip"): ["4", "58", "19", "19", "6.5", "270"],
    ("cg", "gzip"): ["4", "14", "2.4", "2.5", "6.5", "–"],
    ("sp", "no-gzip"): ["4", "69", "19", "19", "6.5", "314"],
    ("sp", "gzip"): ["4", "22", "2.4", "2.5", "6.5", "–"],
}
PUBLISHED_BURSTS = {
    (program, "no-gzip"): ["2, 2", "8,192 B in 44", f"{memory} MiB", "4,096 B in 43", "as written"]
    for program, memory in (("bt", 73), ("cg", 57), ("sp", 68))
}
PARTS = {
    "Data": ("anonymous", "heap", "program"),
    "Libraries": ("libraries",),
    "MPI's shared memory": ("mpi_shared_memory",),
    "DMTCP's own": ("dmtcp",),
    "Headers": ("headers",),
}


@dataclass(frozen=True)
class Job:
    checkpoint: Json
    restart: Json
    anatomies: Json

    @staticmethod
    def read(folder: Path) -> "Job":
        report = json.loads((folder / "report.json").read_text())
        (checkpoint,), (restart,) = report["checkpoints"], report["restarts"]
        if not checkpoint["complete"] or not restart["measured"] or report["lost_events"]:
            sys.exit(f"{folder}: the checkpoint or the restart was not measured in full")
        return Job(checkpoint, restart, json.loads((folder / "images.json").read_text()))


def first_rank(phase: Json) -> Json:
    return next(image for image in phase["images"] if image["rank"] == 0)


def mebibytes(size: int) -> str:
    return f"{size / MIB:.1f}"


def files(job: Job) -> list[str]:
    roles = {role["role"]: role for role in job.checkpoint["roles"]}
    ranks = roles["rank"]
    return [
        str(ranks["files"]),
        "–".join(dict.fromkeys(f"{ranks[end] / MIB:.0f}" for end in ("smallest", "largest"))),
        mebibytes(roles["proxy"]["stored_bytes"]),
        mebibytes(roles["launcher"]["stored_bytes"]),
        f"{roles['restart_script']['stored_bytes'] / 1024:.1f}",
        f"{job.checkpoint['total_bytes'] / MIB:.0f}",
    ]


def bursts(job: Job) -> list[str]:
    both = [first_rank(phase)["bursts"] for phase in (job.checkpoint, job.restart)]
    cells = [", ".join(str(len(side)) for side in both)]
    for header, memory in both:
        cells.append(f"{header['bytes']:,} B in {header['ops']}")
        cells.append(f"{mebibytes(memory['bytes'])} MiB in {memory['ops']:,}")
    return cells


def contents(job: Job) -> list[str]:
    name = Path(first_rank(job.checkpoint)["path"]).name
    anatomy = next(anatomy for anatomy in job.anatomies if anatomy["path"] == name)
    sizes = [sum(anatomy["categories"].get(category, 0) for category in part) for part in PARTS.values()]
    total = anatomy["total"]
    return [mebibytes(size) for size in (*sizes, total["bytes"] - sum(sizes), total["bytes"], total["zero_bytes"])]


def costs(job: Job) -> list[str]:
    checkpoint, restart = job.checkpoint, job.restart
    times = (checkpoint["duration_s"], checkpoint["pause_s"], restart["duration_s"], restart["until_running_s"])
    sizes = (checkpoint["stored_bytes"], restart["bytes_read"])
    return [f"{seconds:.2f}" for seconds in times] + [f"{size:,}" for size in sizes]


@dataclass(frozen=True)
class Table:
    title: str
    headings: list[str]
    cells: Callable[[Job], list[str]]
    published: dict[tuple[str, str], list[str]]
    ways: tuple[str, ...] = tuple(WAYS)

    def rows(self, work: Path) -> Iterator[list[str]]:
        yield ["Program", "gzip", "Source", *self.headings]
        yield ["---"] * 3 + ["--:"] * len(self.headings)
        for program in PROGRAMS:
            for way in self.ways:
                labels = [program.upper(), WAYS[way]]
                if (program, way) in self.published:
                    yield [*labels, "published", *self.published[program, way]]
                for version in sorted(work.iterdir()):
                    yield [*labels, f"DMTCP {version.name}", *self.cells(Job.read(version / program / way))]


TABLES = (
    Table(
        "Files",
        ["Rank images", "Each (MiB)", "Proxy (MiB)", "mpiexec (MiB)", "Script (KiB)", "In all (MiB)"],
        files,
        PUBLISHED_FILES,
    ),
    Table(
        "Bursts of rank 0, with their requests",
        ["Bursts written, read", "Header written", "Memory written", "Header read", "Memory read"],
        bursts,
        PUBLISHED_BURSTS,
        ("no-gzip",),
    ),
    Table("What fills the image of rank 0 (MiB)", [*PARTS, "Other", "In all", "Zeros"], contents, {}, ("no-gzip",)),
    Table(
        "Costs",
        ["Writing (s)", "Pause (s)", "Reading (s)", "Running again (s)", "Bytes stored", "Bytes read"],
        costs,
        {},
    ),
)


def main() -> None:
    for table in TABLES:
        print(f"### {table.title}\n")
        for row in table.rows(Path(sys.argv[1])):
            print(f"| {' | '.join(row)} |")
        print()


if __name__ == "__main__":
    main()
