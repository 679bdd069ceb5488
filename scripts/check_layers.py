#!/usr/bin/env python3
"""Checks the layers of the tracer and of the analyzer, which docs/reference/architecture.md describes.

Usage: check_layers.py [REPOSITORY]
"""

import graphlib
import re
import sys
from collections.abc import Iterator
from pathlib import Path

from rust_imports import Crate, Name, without_comments

# Each list goes from the top down. A module imports only from later rows, and from its own name.
TRACER = ["hooks", "process", "files", "recorder", "os"]
ANALYZER = [
    "cli",
    "job",
    "html render",
    "charts",
    "view replay export",
    "advice verify",
    "undo",
    "model capture strace",
    "file_times",
    "read image formats checkpoint_files",
    "rings mana",
    "write dmtcp messages timespan",
    "key_index lists paths private progress text",
]
MODEL = ["analysis status", "checkpoints", "files", "job", "summary", "options", "report"]
CHECKPOINTS = ["history checkpointers", "dmtcp application", "judge totals", "disk folders found phases traits"]
# No two modules within one of these folders import each other, directly or through others.
WITHOUT_CYCLES = ["model", "verify"]

CPU = r"\b(?:global_|naked_)?asm!|\btarget_arch\b|\b(?:core|std)::arch\b"
SOURCE = r"\b(?:CheckpointSource|Checkpointer)\s*::\s*[A-Z*{]"
MAY_NAME_A_SOURCE: list[Name] = [
    ("model", "checkpoints"),
    ("model", "report"),
    ("cli", "answer"),
    ("verify", "untraced"),
]


def breaches(crate: Crate, folder: Name, layers: list[str]) -> Iterator[str]:
    """The imports within `folder` that do not go down its `layers`."""
    rows = {name: row for row, names in enumerate(layers) for name in names.split()}
    depth = len(folder)
    yield from (f"there is no layer {'/'.join([*folder, name])}" for name in rows if (*folder, name) not in crate.files)
    for module in (module for module in crate.files if module[:depth] == folder and len(module) > depth):
        layer, file = module[depth], crate.files[module]
        if layer not in rows:
            yield f"{file}:1: belongs to no layer"
            continue
        for origin, line in crate.imports(module):
            other = origin[depth] if origin[:depth] == folder and len(origin) > depth else layer
            if other != layer and rows.get(other, len(layers)) <= rows[layer]:
                yield f"{file}:{line}: {layer} imports from {other}, which is not below it"


def cycles(crate: Crate, folder: str) -> Iterator[str]:
    modules = [module for module in crate.files if module[:1] == (folder,)]
    try:
        graphlib.TopologicalSorter({it: [origin for origin, _ in crate.imports(it)] for it in modules}).prepare()
    except graphlib.CycleError as error:
        yield "a cycle of imports: " + " -> ".join(f"{crate.files[module]}:" for module in reversed(error.args[1]))


def tracer_rules(module: Name) -> Iterator[tuple[str, str]]:
    """The patterns that `module` must not hold, each with its reason."""
    if module[:1] in [("recorder",), ("os",)]:
        yield r"(?i)dmtcp", f"{module[0]} names DMTCP"
    if module[:2] != ("os", "arch"):
        yield CPU, "depends on the CPU outside os/arch"


def analyzer_rules(module: Name) -> Iterator[tuple[str, str]]:
    if not any(module[: len(allowed)] == allowed for allowed in MAY_NAME_A_SOURCE):
        yield SOURCE, "names a checkpoint's source; ask its traits instead"
    if module[:2] == ("model", "report"):
        yield r"\bclap\b", "the report's types know the command line"
        yield r"\b(?:fs|env|nix)\b", "the report's types look at the disk"
        yield r"\b(?:dmtcp|mana)\s*::", "the report's types use a checkpointer's names"


def matches(file: Path, code: str, rules: Iterator[tuple[str, str]]) -> Iterator[str]:
    for pattern, reason in [*rules, (r"\bcrate\s*(?:::\s*\*|\s+as\b)", "imports every layer")]:
        for match in re.finditer(pattern, code):
            line = code.count("\n", 0, match.end()) + 1
            yield f"{file}:{line}: {reason}"


def faults(repository: Path) -> Iterator[str]:
    tracer, analyzer = Crate(repository / "tracer/src"), Crate(repository / "analyzer/lib/src")
    yield from breaches(tracer, (), TRACER)
    for module, file in tracer.files.items():
        # Only the recorder must not name DMTCP even in a comment.
        code = file.read_text() if module[:1] == ("recorder",) else without_comments(file.read_text())
        yield from matches(file, code, tracer_rules(module))
    yield from breaches(analyzer, (), ANALYZER)
    yield from breaches(analyzer, ("model",), MODEL)
    yield from breaches(analyzer, ("model", "checkpoints"), CHECKPOINTS)
    for folder in WITHOUT_CYCLES:
        yield from cycles(analyzer, folder)
    for module, file in analyzer.files.items():
        yield from matches(file, analyzer.code[module], analyzer_rules(module))


if __name__ == "__main__":
    sys.exit("\n".join(faults(Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parent.parent)) or None)
