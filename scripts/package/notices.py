#!/usr/bin/env python3
"""Prints the licence notices of all the code that is linked into some Rust packages, and fails if a part has none.

The parts are the crates that the packages depend on, with any C code that they bundle, and Rust's standard library.
With --zig they include what zig adds when it links.
"""

from __future__ import annotations

import argparse
import html
import json
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

NOTICE_NAME = re.compile(r"(licen[cs]e|unlicense|copying|copyright|notice)s?([-_.].*)?", re.IGNORECASE)
# A crate's own tests may bring data under other terms, which is never linked.
UNLINKED_FOLDERS = {"tests", "benches", "examples", "target"}
RULE = "=" * 100


class Part(NamedTuple):
    title: str
    # The texts, by the names of their files.
    notices: dict[str, str]


def output_of(*command: str) -> str:
    try:
        return subprocess.run(command, check=True, stdout=subprocess.PIPE, encoding="utf-8").stdout
    except (OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"notices.py: {error}")


def read(file: Path) -> str:
    try:
        return file.read_text(encoding="utf-8", errors="replace").strip("\n")
    except OSError as error:
        sys.exit(f"notices.py: cannot read the licence notice {file}: {error.strerror}")


def notice_files(crate: Path) -> Iterator[Path]:
    for file in sorted(crate.rglob("*")):
        is_linked = UNLINKED_FOLDERS.isdisjoint(file.relative_to(crate).parts)
        if is_linked and file.is_file() and file.suffix != ".rs" and NOTICE_NAME.fullmatch(file.name):
            yield file


def crates(manifest: Path, packages: list[str], target: str) -> Iterator[Part]:
    """Macros, build scripts and tests only run where the program is built, so their crates are left out."""
    common = ["--locked", "--manifest-path", str(manifest)]
    roots = [f"--package={package}" for package in packages]
    tree = output_of(
        "cargo", "tree", *common, *roots, "--target", target, "--edges=normal,no-proc-macro", "--prefix=none"
    )
    linked = {tuple(line.split()[:2]) for line in tree.splitlines()}
    metadata = json.loads(output_of("cargo", "metadata", *common, "--format-version=1", "--filter-platform", target))
    for crate in sorted(metadata["packages"], key=lambda crate: (crate["name"], crate["version"])):
        name, version, folder = crate["name"], crate["version"], Path(crate["manifest_path"]).parent
        if (name, f"v{version}") in linked and crate["id"] not in metadata["workspace_members"]:
            notices = {str(file.relative_to(folder)): read(file) for file in notice_files(folder)}
            if crate["license_file"]:
                notices[crate["license_file"]] = read(folder / crate["license_file"])
            yield Part(f"{name} {version} ({crate['license'] or 'see its notice'})", notices)


def standard_library() -> Part:
    """Rust's own list covers the crates within its library. It only names the licences of the rest."""
    documents = Path(output_of("rustc", "--print", "sysroot").strip(), "share/doc/rust")
    text = html.unescape(re.sub(r"<[^>]*>", "", read(documents / "COPYRIGHT-library.html")))
    notices = {"COPYRIGHT-library.html": re.sub(r"\n\s*\n", "\n\n", text).strip()}
    for licence in ["Apache-2.0", "MIT", "Unicode-3.0", "LLVM-exception"]:
        notices[f"{licence}.txt"] = read(documents / "licenses" / f"{licence}.txt")
    return Part(f"The standard library of Rust {output_of('rustc', '--version').split()[1]}", notices)


def added_by_zig(zig: Path) -> Iterator[Part]:
    def files(*names: str) -> dict[str, str]:
        return {name: read(zig / name) for name in names}

    yield Part("Zig's compiler runtime, with its functions from musl", files("LICENSE", "lib/libc/musl/COPYRIGHT"))
    yield Part("LLVM's libunwind", files("lib/libunwind/LICENSE.TXT"))
    # The terms of these files, which allow linking them into any program, are in their first comments.
    sources = files("lib/libc/glibc/csu/elf-init-2.33.c", "lib/libc/glibc/stdlib/atexit.c")
    comments = {name: text.partition("*/")[0] + "*/" for name, text in sources.items()}
    yield Part("The start-up code and the static stubs of glibc", {**comments, **files("lib/libc/glibc/LICENSES")})


def document(parts: list[Part]) -> Iterator[str]:
    yield "This program contains the following work of others. The notices of each part follow the list.\n"
    yield from (f"  {part.title}" for part in parts)
    # Dozens of crates have the very same copy of the Apache licence.
    first_places: dict[str, str] = {}
    for part in parts:
        yield f"\n{RULE}\n{part.title}\n{RULE}"
        for name, text in part.notices.items():
            place = f"{name} of {part.title}"
            first = first_places.setdefault(text, place)
            yield f"\n--- {name} ---\n\n" + (text if first == place else f"The same text as {first}, above.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--target", required=True, help="such as x86_64-unknown-linux-gnu")
    parser.add_argument("--zig", type=Path, help="the folder of the zig that linked the program")
    parser.add_argument("manifest", type=Path, help="the workspace's Cargo.toml")
    parser.add_argument("packages", nargs="+")
    options = parser.parse_args()

    parts = [*crates(options.manifest, options.packages, options.target), standard_library()]
    if options.zig:
        parts.extend(added_by_zig(options.zig))
    bare = [part.title for part in parts if not any(text.strip() for text in part.notices.values())]
    if bare:
        sys.exit(f"notices.py: no licence file in {', '.join(bare)}")
    sys.stdout.buffer.write("".join(f"{line}\n" for line in document(parts)).encode())


if __name__ == "__main__":
    main()
