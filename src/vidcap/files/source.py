"""Digests of source code, blind to comments, docstrings and formatting."""

import ast
import sys
from collections.abc import Iterable, Iterator
from functools import cache
from importlib.machinery import PathFinder
from importlib.util import find_spec, resolve_name
from pathlib import Path

from vidcap.files.digests import digest

# Settings reach a stage as values, and file handling changes no result.
_NEUTRAL = ("vidcap.config", "vidcap.files", "vidcap.errors")


def code_digest(script: Path, modules: Iterable[str] = ()) -> str:
    """Digest a script, `modules`, and all that they import from vidcap or their own packages."""
    modules = list(modules)
    packages = {"vidcap", *(module.partition(".")[0] for module in modules)}
    own, imports = _parse(script, "")
    digests, pending = {"": own}, [*imports, *modules]
    while pending:
        module = pending.pop()
        if module in digests or module.partition(".")[0] not in packages:
            continue
        if module == "vidcap" or module.startswith(_NEUTRAL) or not (path := _locate(module)):
            continue
        package = module if path.stem == "__init__" else module.rpartition(".")[0]
        digests[module], imports = _parse(path, package)
        pending += imports
    return digest(digests)


@cache
def _locate(module: str) -> Path | None:
    """A module's file, found without importing it or its package."""
    package = module.rpartition(".")[0]
    if not package:
        spec = find_spec(module)
    elif package in sys.modules:
        spec = PathFinder.find_spec(module, list(getattr(sys.modules[package], "__path__", [])))
    elif (parent := _locate(package)) and parent.stem == "__init__":
        spec = PathFinder.find_spec(module, [str(parent.parent)])
    else:
        return None
    return Path(spec.origin) if spec and spec.origin and spec.origin.endswith(".py") else None


@cache
def _parse(path: Path, package: str) -> tuple[str, tuple[str, ...]]:
    tree = ast.parse(path.read_bytes(), path)
    _strip(tree)
    return digest(ast.unparse(tree)), tuple(_imports(tree, package))


def _strip(tree: ast.Module) -> None:
    """Remove what never runs: docstrings, and blocks for the type checker."""
    for node in ast.walk(tree):
        if isinstance(body := getattr(node, "body", None), list):
            body[:] = [statement for statement in body if not _is_inert(statement)]


def _is_inert(statement: ast.stmt) -> bool:
    if isinstance(statement, ast.If):
        return ast.unparse(statement.test).endswith("TYPE_CHECKING") and not statement.orelse
    return isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)


def _imports(tree: ast.Module, package: str) -> Iterator[str]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield module
            yield from (f"{module}.{alias.name}" for alias in node.names)  # These may be modules.
