#!/usr/bin/env python3
"""Checks the tracer's layers, which docs/reference/architecture.md describes. Usage: check_layers.py [SOURCE_FOLDER]"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

# From the top down.
LAYERS = ["hooks", "process", "files", "recorder", "os"]
CPU = r"\b(?:global_|naked_)?asm!|\btarget_arch\b|\b(?:core|std)::arch\b"


def rules(file: Path) -> Iterator[tuple[str, str]]:
    """The patterns that `file` must not hold, each with its reason."""
    layer = file.parts[0]
    if layer not in LAYERS:
        if file != Path("lib.rs"):
            yield r"\A", "belongs to no layer"
        return
    for above in LAYERS[: LAYERS.index(layer)]:
        yield rf"\b(?:crate|super)\s*::\s*(?:\{{[^;]*?)?\b{above}\b", f"{layer} imports from {above}, which is above it"
    yield r"\bcrate\s*(?:::\s*\*|\s+as\b)", "imports every layer"
    if layer in ("recorder", "os"):
        yield r"(?i)dmtcp", f"{layer} names DMTCP"
    if file.parts[:2] != ("os", "arch"):
        yield CPU, "depends on the CPU outside os/arch"


def faults(source: Path) -> Iterator[str]:
    for path in sorted(source.rglob("*.rs")):
        file, text = path.relative_to(source), path.read_text()
        for pattern, reason in rules(file):
            # Only the recorder must not name DMTCP even in a comment.
            code = re.sub(r"//.*", "", text) if file.parts[0] != "recorder" else text
            for match in re.finditer(pattern, code):
                line = code.count("\n", 0, match.end()) + 1
                yield f"{path}:{line}: {reason}"


def main() -> None:
    source = Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parent.parent / "tracer/src"
    found = [f"{source} has no layer {layer}" for layer in LAYERS if not (source / layer).is_dir()]
    sys.exit("\n".join([*found, *faults(source)]) or None)


if __name__ == "__main__":
    main()
