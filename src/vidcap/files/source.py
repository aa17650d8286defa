"""Digests of source code, blind to comments, docstrings and formatting."""

import ast
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec, resolve_name
from pathlib import Path

from vidcap.errors import VidcapError
from vidcap.files.digests import digest

# Settings reach a stage as values, and file handling changes no result.
_NEUTRAL = ("vidcap.config", "vidcap.files", "vidcap.errors", "vidcap.project")


@dataclass(frozen=True)
class Module:
    path: Path
    digest: str
    imports: tuple[str, ...]
    is_empty: bool


def source_digest(path: Path) -> str:
    return _parse(path, "vidcap").digest


def code_of(script: Path, modules: Iterable[str] = ()) -> dict[str, Module]:
    """A script, named "", with `modules` and all that they import of vidcap and of users' code.

    Users' code is the packages of `modules`, and what lies beside them or in the working folder.
    """
    modules = list(modules)
    packages = {"vidcap", *(module.partition(".")[0] for module in modules)}
    folders = {Path.cwd(), *(folder for top in packages - {"vidcap"} for folder in _homes(top))}
    found = {"": _parse(script, "")}
    pending, seen = [*found[""].imports, *modules], {"", "vidcap"}
    while pending:
        if (name := pending.pop()) in seen or name.startswith(_NEUTRAL):
            continue
        seen.add(name)
        top = name.partition(".")[0]
        if top in packages or any(_lies_in(folder, top) for folder in folders):
            pending.append(name.rpartition(".")[0])  # Importing it runs its package's __init__.py.
            if (module := read_module(name)) and not module.is_empty:
                found[name] = module
                pending += module.imports
    return found


def read_module(name: str) -> Module | None:
    """Found without importing it or its package."""
    top, *below = name.split(".")
    spec = find_spec(top)
    if spec is None:
        return None
    places = [Path(folder, *below) for folder in spec.submodule_search_locations or []]
    files = [file for place in places for file in (place / "__init__.py", Path(f"{place}.py"))]
    if not below and spec.origin:
        files.append(Path(spec.origin))
    path = next((file for file in files if file.suffix == ".py" and file.is_file()), None)
    if path is None:
        return None
    return _parse(path, name if path.stem == "__init__" else name.rpartition(".")[0])


def _homes(top: str) -> set[Path]:
    """The folders from which a top-level module is imported, but for those of libraries."""
    spec = find_spec(top)
    places = (spec.submodule_search_locations or filter(None, [spec.origin])) if spec else []
    folders = {Path(place).parent.resolve() for place in places}
    return {folder for folder in folders if folder.name not in ("site-packages", "dist-packages")}


def _lies_in(folder: Path, top: str) -> bool:
    is_there = (folder / top).is_dir() or (folder / f"{top}.py").is_file()
    return is_there and folder in _homes(top)


@cache
def _parse(path: Path, package: str) -> Module:
    try:
        tree = ast.parse(path.read_bytes(), path)
    except SyntaxError as error:
        raise VidcapError(f"{path}, line {error.lineno}: {error.msg}. Mend the code.") from None
    _strip(tree)
    return Module(path, digest(ast.unparse(tree)), tuple(_imports(tree, package)), not tree.body)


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
