"""What every script does around its function: type the arguments, log, and note its provenance."""

import errno
import glob
import os
import platform
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from importlib import metadata
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_origin, get_type_hints

from pydantic import TypeAdapter

import vidcap
from vidcap.config.registry import allow_local_plugins
from vidcap.errors import VidcapError
from vidcap.files import devices
from vidcap.files.atomic import PARTIAL_SUFFIX, remove
from vidcap.files.digests import ContentDigests, digest, file_digest
from vidcap.files.formats import read_json
from vidcap.project.logs import progress_file, start_logging
from vidcap.project.provenance import PROVENANCE, Ledger, Provenance, now, write_provenance

if TYPE_CHECKING:
    from vidcap.loop.run import Run

BySplit = dict[str, Path]  # An input's files, each under its name without the suffix.

_FOR_PEOPLE = ("provenance", "history", "agreement")  # A change to these outputs reruns nothing.
_LIBRARIES = (
    "av", "h5py", "HanTa", "numpy", "pillow", "pycocoevalcap", "sacremoses", "safetensors",
    "scipy", "stanza", "timm", "tokenizers", "torch", "transformers",
)  # fmt: skip

# Scripts import this module first, as Ctrl-C during their slow imports is no error either.
sys.excepthook = lambda kind, *rest: (
    None if kind is KeyboardInterrupt else sys.__excepthook__(kind, *rest)
)


def script(function: Callable[..., None]) -> None:
    """Run a function as Snakemake's job, and convert each of its arguments to its annotation.

    An argument is named for the rule's param, or else its output, input or wildcard, or is the Job.
    """
    allow_local_plugins()
    job = Job(function.__globals__["snakemake"])
    kinds = get_type_hints(function, include_extras=True)
    del kinds["return"]
    with job.running():
        function(**{name: job.argument(name, kind) for name, kind in kinds.items()})


class Job:
    """One run of a rule."""

    def __init__(self, snakemake: Any) -> None:
        self._snakemake, self._given = snakemake, snakemake.params.job
        self.wildcards: dict[str, str] = dict(snakemake.wildcards.items())
        self.outputs = {name: Path(file) for name, file in snakemake.output.items()}
        self.stamp: dict[str, Any] = self._given["stamp"]
        self.cache = Path(self._given["cache"])
        self.unfinished: str | None = None  # Why it is to run again, though it gave its outputs.
        self.verdicts = self.cache / "entailment"
        # GPUs are counted, so a job that has been given none takes none.
        has_gpu = snakemake.resources.get("gpu") or snakemake.resources.get("gres")
        self.device: str = self._given["device"] if has_gpu else "cpu"

    def argument(self, name: str, kind: Any) -> Any:
        files = dict(self._snakemake.input.items()) | dict(self._snakemake.output.items())
        if kind is Job:
            return self
        if name in self._given["params"]:
            value = _pin(self._given["params"][name], self._revisions)
        elif name in files:
            value = [files[name]] if isinstance(files[name], str) else list(files[name])
            if kind == BySplit:
                value = {Path(file).stem: file for file in value}
            elif get_origin(kind) is not list:
                (value,) = value or [None]
        else:
            value = self.wildcards[name]
        return TypeAdapter(kind).validate_python(value)

    def training(self, processes: int = 1) -> "Run":
        """Where a training job works, and the key under which it may resume."""
        import torch

        from vidcap.loop.run import Run

        key = digest([self.stamp["code"], self.stamp["settings"], self._input_digests])
        folder, seed = Path(self._snakemake.output[0]).parent, int(self.wildcards.get("seed", 0))
        if processes > 1:
            torch.set_num_threads(max(1, self._snakemake.threads // processes))
        device = devices.choose_device(self.device)
        return Run(folder, key, seed, device, self._given["checkpoint_seconds"], processes)

    @contextmanager
    def running(self) -> Iterator[None]:
        log = Path(self._snakemake.log[0])
        start_logging(log, " ".join([self.stamp["script"], *self.wildcards.values()]))
        self._remove_partial_files()
        if _is_alive(pid := self._given["snakemake_pid"]):  # A container may hide it.
            threading.Thread(target=_end_with, args=[pid], daemon=True).start()
        try:
            yield
        except Exception as error:
            if problem := _users_problem(error):
                raise SystemExit(f"Error: {problem}") from None
            traceback.print_exception(error)
            raise SystemExit(f"This was not expected. The traceback is also in {log}.") from None
        finally:
            progress_file(log).unlink(missing_ok=True)
        self._write_provenance()

    @cached_property
    def _revisions(self) -> dict[str, str]:
        pins = [read_json(Path(file)) for file in self._snakemake.input.get("pretrained") or ()]
        return {pin["repository"]: pin["revision"] for pin in pins}

    @cached_property
    def _input_digests(self) -> dict[str, str]:
        return {str(path): ContentDigests().of(Path(path)) for path in self._snakemake.input}

    def _remove_partial_files(self) -> None:
        """Those of an earlier attempt that was killed. A job with weights has its own folder."""
        for output in self.outputs.values():
            name = "*" if output.name == "weights.safetensors" else f"{glob.escape(output.name)}.*"
            for partial in output.parent.glob(f".{name}{PARTIAL_SUFFIX}"):
                remove(partial)

    def _write_provenance(self) -> None:
        outputs = self.outputs
        files = [
            file
            for name, output in outputs.items()
            for file in _files_of(name, output)
            if name not in _FOR_PEOPLE and file.is_file()
        ]
        entry: Provenance = {
            "made": now(),
            "wildcards": self.wildcards,
            "stamp": self.stamp,
            "kept": [],
            "inputs": self._input_digests,
            "outputs": [str(output) for output in outputs.values()],
            "digests": {str(file): file_digest(file) for file in files},
            "pretrained": self._revisions,
            "threads": self._snakemake.threads,
            "devices": devices.chosen,
            "versions": _versions(),
        }
        entry |= {"unfinished": self.unfinished} if self.unfinished else {}
        write_provenance(entry)
        if "provenance" in outputs:
            before = Ledger().ancestors(entry)
            pretrained = {k: v for each in [*before, entry] for k, v in each["pretrained"].items()}
            whole = entry | {"pretrained": pretrained, "ancestors": before}
            PROVENANCE.write(outputs["provenance"], whole, indent=1)


def _files_of(name: str, output: Path) -> list[Path]:
    if name == "bundle":
        from vidcap.bundle.owned import checked_files

        return sorted(checked_files(output))
    return sorted(output.rglob("*")) if output.is_dir() else [output]


def _users_problem(error: Exception) -> str | None:
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        return f"the disk is full ({error}). Free some space and rerun."
    if isinstance(error, PermissionError):
        return f"{error.filename}: {error.strerror}. Check who may use it."
    if type(error).__name__ == "OutOfMemoryError":
        return "the GPU is out of memory. Use a smaller batch or a larger GPU."
    return str(error) if isinstance(error, VidcapError) else None


def _end_with(snakemake_pid: int) -> None:
    """If Snakemake is killed, stop too, or the next run would start this job beside itself."""
    while _is_alive(snakemake_pid):
        time.sleep(1)
    os.kill(os.getpid(), signal.SIGTERM)


def _is_alive(pid: int) -> bool:
    try:
        os.kill(pid, 0)
    except OSError:
        return False
    return True


def _pin(raw: Any, revisions: Mapping[str, str]) -> Any:
    """Settings in which each hub model has the revision that was downloaded."""
    if not isinstance(raw, Mapping):
        return raw
    if "revision" in raw and "model" in raw:
        pinned = revisions.get(raw["model"]) or revisions.get(f"timm/{raw['model']}")
        raw = {**raw, "revision": pinned or raw["revision"]}
    return {key: _pin(value, revisions) for key, value in raw.items()}


def _versions() -> dict[str, str]:
    versions = {"vidcap": vidcap.__version__, "python": platform.python_version()}
    for library in _LIBRARIES:
        for installed in metadata.distributions(name=library):
            versions.setdefault(library, installed.version)
    return versions
