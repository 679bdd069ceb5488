"""Finds which modules of a crate each module takes items from, by reading its source as text."""

import re
from collections.abc import Iterator
from pathlib import Path

# The names from the crate's root down to a module or an item.
Name = tuple[str, ...]

USE = re.compile(r"^\s*(pub(?:\([^)]*\))? )?use ([^;]+);", re.MULTILINE)
INLINE_PATH = re.compile(r"(?<![\w:])(?:crate|super|self)(?:\s*::\s*\w+)+")
ITEM = re.compile(r"^(?:pub(?:\([^)]*\))? )?(?:fn|struct|enum|const|static|type|trait) (\w+)", re.MULTILINE)


def without_comments(text: str) -> str:
    return re.sub(r"//.*", "", text)


def without_tests(text: str) -> str:
    return re.sub(r"(?ms)^#\[cfg\(test\)\]\n(pub )?mod tests \{.*?^\}", lambda it: "\n" * it[0].count("\n"), text)


def leaves(tree: str) -> Iterator[Name]:
    """Each path in the tree of a `use`."""
    stack: list[Name] = [()]
    path: Name = ()
    for token in re.findall(r"[\w*]+|[{},]", re.sub(r"\s+as\s+\w+", "", tree) + ","):
        if token == "{":
            stack.append(stack[-1] + path)
        elif token not in ",}":
            path += (token,)
            continue
        elif path:
            yield stack[-1] + (() if path == ("self",) else path)
        if token == "}":
            stack.pop()
        path = ()


class Crate:
    def __init__(self, source: Path) -> None:
        files = [path for path in sorted(source.rglob("*.rs")) if path.stem != "tests"]
        names = [path.relative_to(source).with_suffix("").parts for path in files]
        modules = [name[:-1] if name[-1] == "mod" or name == ("lib",) else name for name in names]
        self.files = dict(zip(modules, files, strict=True))
        self.code = {name: without_comments(without_tests(path.read_text())) for name, path in self.files.items()}

    def imports(self, module: Name) -> Iterator[tuple[Name, int]]:
        """The module that defines each item that `module` names, with the line. A re-export is no import."""
        code = self.code[module]
        paths = [(path, use.start(2)) for use in USE.finditer(code) if not use[1] for path in leaves(use[2])]
        rest = USE.sub(lambda use: " " * len(use[0]), code)
        paths += [(tuple(re.findall(r"\w+", path[0])), path.start()) for path in INLINE_PATH.finditer(rest)]
        for child in (name[-1] for name in self.files if name and name[:-1] == module):
            paths += [(("self", child, it[1]), it.start()) for it in re.finditer(rf"(?<![\w:]){child}::(\w+)", rest)]
        for path, start in paths:
            origin = self.resolve(module, path)
            if origin is not None and origin != module:
                yield origin, code.count("\n", 0, start) + 1

    def resolve(self, module: Name, path: Name) -> Name | None:
        """The module that defines what `module` calls `path`, or None if that is of another crate."""
        if path[0] not in ("crate", "super", "self") and (*module, path[0]) not in self.files:
            return None
        for part in path:
            if part == "crate":
                module = ()
            elif part == "super":
                module = module[:-1]
            elif (*module, part) in self.files:
                module = (*module, part)
            elif part != "self":
                return self.origin(module, part) or module
        return module

    def origin(self, module: Name, item: str) -> Name | None:
        """The module that defines the `item` which `module` has, itself or by a `use`."""
        if item in ITEM.findall(self.code[module]):
            return module
        for path in (path for use in USE.finditer(self.code[module]) for path in leaves(use[2])):
            if path[-1] == item:
                return self.resolve(module, path)
            glob = self.resolve(module, path[:-1]) if path[-1] == "*" else None
            if glob and len(glob) > len(module) and (found := self.origin(glob, item)):
                return found
        return None
