"""The code that a config chooses, as digests that are blind to comments and formatting.

That is the users' own classes, and vidcap's captioners and rewards. All other code of a stage is
known by its result version alone.
"""

import ast
import subprocess
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec, resolve_name
from pathlib import Path

import vidcap
from vidcap.errors import VidcapError
from vidcap.files.digests import digest, file_digest
from vidcap.files.formats import Format

# The packages of which captioners and rewards are made.
_WATCHED = ("models", "rewards", "metrics", "entailment")
_RELEASED = Format("released_source", 1)


@dataclass(frozen=True)
class Module:
    path: Path
    digest: str
    imports: tuple[str, ...]
    is_empty: bool


@dataclass(frozen=True)
class Code:
    digests: dict[str, str]  # By module.
    edits: dict[str, str]  # Those that did not come with this release, plug-ins among them.

    @classmethod
    def of(cls, modules: Iterable[str], released: Mapping[str, list[str]]) -> "Code":
        found = _with_imports(tuple(modules))
        digests = {name: module.digest for name, module in found.items()}
        edits = {
            name: module.digest
            for name, module in found.items()
            # Another Python may write the same syntax tree otherwise, so the bytes count too.
            if {module.digest, file_digest(module.path)}.isdisjoint(released.get(name, ()))
        }
        return cls(digests, edits)

    def is_that_of(self, edits: Mapping[str, str]) -> bool:
        """Whether a job that ran with `edits` ran this code, whatever a release has rewritten."""
        edited = self.digests.keys() & {*edits, *self.edits}
        return all(self.digests[name] == edits.get(name) for name in edited)


def released_source(folder: Path, may_note: bool) -> dict[str, list[str]]:
    """The digests of the watched modules when this project first met this release of vidcap.

    What changes along with the version number is an upgrade, and what changes later is an edit.
    """
    note = folder / f"vidcap-{vidcap.__version__}.json"
    if note.exists():
        return dict(_RELEASED.read(note)["modules"])
    modules, root = {}, Path(vidcap.__file__).parent
    for path in (path for package in _WATCHED for path in (root / package).rglob("*.py")):
        name = ".".join(["vidcap", *path.relative_to(root).with_suffix("").parts])
        source = _committed(path)
        modules[name.removesuffix(".__init__")] = [
            digest(ast.unparse(_tree(source, path))),
            *[file_digest(path)] * (source == path.read_bytes()),
        ]
    if may_note:
        with suppress(OSError, VidcapError):  # Then nothing can be made here either.
            _RELEASED.write(note, {"modules": modules}, indent=1)
    return modules


@cache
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
    tree = _tree(path.read_bytes(), path)
    package = name if path.stem == "__init__" else name.rpartition(".")[0]
    return Module(path, digest(ast.unparse(tree)), tuple(_imports(tree, package)), not tree.body)


def _committed(path: Path) -> bytes:
    """In a checkout, an edit that is not committed is no part of the release."""
    with suppress(OSError, subprocess.CalledProcessError):
        command = ["git", "-C", str(path.parent), "show", f"HEAD:./{path.name}"]
        return subprocess.run(command, capture_output=True, check=True).stdout
    return path.read_bytes()


@cache
def _with_imports(modules: tuple[str, ...]) -> dict[str, Module]:
    """Users' code is the packages of `modules`, and what lies beside them or in this folder."""
    packages = {module.partition(".")[0] for module in modules} - {"vidcap"}
    folders = {Path.cwd(), *(folder for top in packages for folder in _homes(top))}

    def counts(name: str) -> bool:
        top, second, *_ = [*name.split("."), ""]
        if top == "vidcap":
            return second in _WATCHED
        return top in packages or any(_lies_in(folder, top) for folder in folders)

    found, pending, seen = {}, list(modules), {""}
    while pending:
        if (name := pending.pop()) not in seen and counts(name):
            pending.append(name.rpartition(".")[0])  # Importing it runs its package's __init__.py.
            if (module := read_module(name)) and not module.is_empty:
                found[name] = module
                pending += module.imports
        seen.add(name)
    return found


def _homes(top: str) -> set[Path]:
    """The folders from which a top-level module is imported, but for those of libraries."""
    spec = find_spec(top)
    places = (spec.submodule_search_locations or filter(None, [spec.origin])) if spec else []
    folders = {Path(place).parent.resolve() for place in places}
    return {folder for folder in folders if folder.name not in ("site-packages", "dist-packages")}


def _lies_in(folder: Path, top: str) -> bool:
    is_there = (folder / top).is_dir() or (folder / f"{top}.py").is_file()
    return is_there and folder in _homes(top)


def _tree(source: bytes, path: Path) -> ast.Module:
    """Without what never runs: docstrings, and blocks for the type checker."""
    try:
        tree = ast.parse(source, path)
    except SyntaxError as error:
        raise VidcapError(f"{path}, line {error.lineno}: {error.msg}. Mend the code.") from None
    for node in ast.walk(tree):
        if isinstance(body := getattr(node, "body", None), list):
            body[:] = [statement for statement in body if not _is_inert(statement)]
    return tree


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
