"""A digest of the code that a result depends on: its module, all that imports, and the libraries' versions.

Comments, docstrings and layout do not count. Nothing is imported to find out.
"""

import ast
import hashlib
import sys
from collections.abc import Iterator
from functools import cache
from importlib import metadata
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import find_spec, resolve_name
from pathlib import Path
from typing import NamedTuple

from reweigh.errors import InputError, suggestion

_DISTRIBUTIONS = {"sklearn": "scikit-learn", "yaml": "pyyaml"}
_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
_BLOCKS = ("body", "orelse", "finalbody", "handlers", "cases")


class Code(NamedTuple):
    """`files` maps each source file to the digest of the whole of it."""

    digest: str
    files: dict[str, str]


def text_digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogateescape")).hexdigest()[:20]


def file_digest(path: Path) -> str:
    if path.suffix == ".py":
        return text_digest("".join(dump for _, dump in _statements(path)))
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:20]


@cache
def code(entry: str) -> Code:
    """Of `module` or `module:name`. Other functions and classes of that module count only if `name` uses them."""
    start, _, name = entry.partition(":")
    if _spec(start) is None:
        raise InputError(f"There is no module '{start}' for '{entry}'. Install it, or put it in the working folder.")
    parts: dict[str, str] = {}
    files: dict[str, str] = {}
    pending = [(start, name)]
    seen = set()
    while pending:
        module, wanted = request = pending.pop()
        spec = None if request in seen or module.partition(".")[0] in sys.stdlib_module_names else _spec(module)
        seen.add(request)
        if spec is None:
            continue
        top = module.partition(".")[0]
        if top != "reweigh" and {"site-packages", "dist-packages"} & set(Path(spec.origin or "").parts):
            parts[top] = _release(top, with_files=top == start.partition(".")[0])
            continue
        pending.append((module.rpartition(".")[0], ""))
        if not spec.has_location or spec.origin is None:
            continue
        path = Path(spec.origin)
        parts[f"{module}:{wanted}"] = files[str(path)] = file_digest(path)
        if path.suffix == ".py":
            statements = _needed(path, wanted, entry) if wanted else _statements(path)
            parts[f"{module}:{wanted}"] = text_digest("".join(dump for _, dump in statements))
            pending += [(found, "") for node, _ in statements for found in _imports(node, spec.parent or "")]
    return Code(text_digest(repr(sorted(parts.items()))), files)


@cache
def _spec(module: str) -> ModuleSpec | None:
    parent = module.rpartition(".")[0]
    if not parent:
        return find_spec(module) if module else None
    above = _spec(parent)
    if above is None or not above.submodule_search_locations:
        return None
    found = PathFinder.find_spec(module.rpartition(".")[2], list(above.submodule_search_locations))
    if found is not None:
        found.name = module
    return found


@cache
def _release(package: str, with_files: bool) -> str:
    """A plug-in is often reinstalled under one version, so its list of files and their hashes counts too."""
    found = list(metadata.distributions(name=_DISTRIBUTIONS.get(package, package)))[:1]
    found = found or [metadata.distribution(name) for name in metadata.packages_distributions().get(package, [])]
    return " ".join(
        each.version + (text_digest(each.read_text("RECORD") or "") if with_files else "") for each in found
    )


@cache
def _statements(path: Path) -> list[tuple[ast.stmt, str]]:
    """The module's top-level statements, each with its dump."""
    try:
        tree = ast.parse(path.read_bytes(), path.name)
    except SyntaxError as error:
        raise InputError(f"{path}, line {error.lineno}: {error.msg}.") from None
    for node in [tree, *_nested(tree)]:
        if isinstance(node, (ast.Module, *_DEFINITIONS)) and ast.get_docstring(node, clean=False) is not None:
            del node.body[0]
    return [(node, ast.dump(node, annotate_fields=False)) for node in tree.body]


def _nested(node: ast.AST) -> Iterator[ast.AST]:
    """Every statement inside this one that can run."""
    only_for_types = isinstance(node, ast.If) and getattr(node.test, "id", "") == "TYPE_CHECKING"
    for block in _BLOCKS[only_for_types:]:
        for child in getattr(node, block, ()):
            yield child
            yield from _nested(child)


def _imports(statement: ast.stmt, package: str) -> Iterator[str]:
    for node in [statement, *_nested(statement)]:
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and (package or not node.level):
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield module
            yield from (f"{module}.{alias.name}" for alias in node.names)


def _needed(path: Path, name: str, entry: str) -> list[tuple[ast.stmt, str]]:
    """All statements but the undecorated functions and classes that nothing kept refers to."""
    statements = _statements(path)
    if not any(f"'{word}'" in dump for _, dump in statements for word in (name, "*", "__getattr__")):
        defined = [node.name for node, _ in statements if isinstance(node, _DEFINITIONS)]
        raise InputError(f"{path.name} has no '{name}', for '{entry}'. {suggestion(name, defined)}")
    optional = {
        i: node.name
        for i, (node, _) in enumerate(statements)
        if isinstance(node, _DEFINITIONS) and not node.decorator_list
    }
    text = f"'{name}' '__getattr__'" + "".join(dump for i, (_, dump) in enumerate(statements) if i not in optional)
    while found := [i for i, defined in optional.items() if f"'{defined}'" in text]:
        text += "".join(statements[i][1] for i in found)
        optional = {i: defined for i, defined in optional.items() if i not in found}
    if any(f"'{word}'" in text for word in ("globals", "eval", "modules", "__subclasses__")):
        return statements
    return [statement for i, statement in enumerate(statements) if i not in optional]
