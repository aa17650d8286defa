"""Digests of source code, blind to comments, docstrings and formatting."""

import ast
from collections.abc import Iterable, Iterator
from functools import cache
from importlib.util import find_spec, resolve_name
from pathlib import Path

from vidcap.errors import VidcapError
from vidcap.files.digests import digest

# Settings reach a stage as values, and file handling changes no result.
_NEUTRAL = ("vidcap.config", "vidcap.files", "vidcap.errors")


def code_digest(script: Path, modules: Iterable[str] = ()) -> str:
    """Digest a script, `modules`, and what they import from vidcap, their packages or "."."""
    modules = list(modules)
    packages = {"vidcap", *(module.partition(".")[0] for module in modules)}
    own, imports = _parse(script, "")
    digests, pending = {"": own}, [*imports, *modules]
    while pending:
        module = pending.pop()
        top = module.partition(".")[0]
        if module in digests or not (top in packages or _lies_here(top)):
            continue
        if module == "vidcap" or module.startswith(_NEUTRAL) or not (path := _locate(module)):
            continue
        package = module if path.stem == "__init__" else module.rpartition(".")[0]
        digests[module], imports = _parse(path, package)
        pending += imports
    return digest(digests)


def _lies_here(module: str) -> bool:
    return Path(f"{module}.py").is_file() or Path(module, "__init__.py").is_file()


def _locate(module: str) -> Path | None:
    """A module's file, found without importing it or its package."""
    top, *below = module.split(".")
    spec = find_spec(top)
    if spec is None:
        return None
    places = [Path(folder, *below) for folder in spec.submodule_search_locations or []]
    files = [file for place in places for file in (place / "__init__.py", Path(f"{place}.py"))]
    if not below and spec.origin:
        files.append(Path(spec.origin))
    return next((file for file in files if file.suffix == ".py" and file.is_file()), None)


@cache
def _parse(path: Path, package: str) -> tuple[str, tuple[str, ...]]:
    try:
        tree = ast.parse(path.read_bytes(), path)
    except SyntaxError as error:
        raise VidcapError(f"{path}, line {error.lineno}: {error.msg}. Mend the code.") from None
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
