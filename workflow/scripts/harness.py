"""What every script does around its one call: log, show mistakes plainly, and leave a record."""

import errno
import glob
import io
import logging
import os
import platform
import signal
import sys
import threading
import time
import traceback
from collections.abc import Mapping
from functools import cached_property
from importlib import metadata
from pathlib import Path
from types import TracebackType
from typing import TYPE_CHECKING, Any, Self, TextIO, TypeVar

# A conda environment holds the libraries, but not this project. Users' own code may lie in ".".
sys.path += [str(Path(__file__).parents[2] / "src"), "."]

# Ctrl-C may come at any time from here on, and is no error.
sys.excepthook = lambda kind, *rest: (
    None if kind is KeyboardInterrupt else sys.__excepthook__(kind, *rest)
)

import vidcap
from vidcap.config.base import Settings
from vidcap.config.features import FeatureSettings
from vidcap.errors import VidcapError
from vidcap.files import devices
from vidcap.files.atomic import PARTIAL_SUFFIX, remove
from vidcap.files.digests import ContentDigests, digest, file_digest
from vidcap.files.formats import read_json
from vidcap.project.logs import QUIET, WARNING, progress_file
from vidcap.project.records import RECORD, Record, Records, now, write_record

if TYPE_CHECKING:
    import torch

    from vidcap.loop.run import Run
    from vidcap.metrics.grounding import SplitGrounding
    from vidcap.training.data import SplitFiles

S = TypeVar("S", bound=Settings)
_FOR_PEOPLE = ("provenance", "history", "agreement")  # A change to these outputs reruns nothing.
_LIBRARIES = (
    "av", "h5py", "HanTa", "numpy", "pillow", "pycocoevalcap", "sacremoses", "safetensors",
    "scipy", "stanza", "timm", "tokenizers", "torch", "transformers",
)  # fmt: skip


class Job:
    """Snakemake's job, with paths and typed settings."""

    def __init__(self, snakemake: Any) -> None:
        self._snakemake = snakemake
        self.wildcards: dict[str, str] = dict(snakemake.wildcards.items())
        self.arguments: dict[str, Any] = snakemake.params.arguments
        self.stamp: dict[str, Any] = self.arguments["stamp"]
        self.cache = Path(self.arguments["cache"])
        self.device_name: str = self.arguments["device"]
        if not (snakemake.resources.get("gpu") or snakemake.resources.get("gres")):
            self.device_name = "cpu"  # GPUs are counted, and this job has been given none.

    def input(self, name: str) -> Path:
        return self.inputs(name)[0]

    def optional_input(self, name: str) -> Path | None:
        return next(iter(self.inputs(name)), None)

    def inputs(self, name: str) -> list[Path]:
        files = self._snakemake.input.get(name) or []
        return [Path(file) for file in ([files] if isinstance(files, str) else files)]

    def output(self, name: str) -> Path:
        return Path(self._snakemake.output[name])

    def paths(self, argument: str) -> dict[str, Path]:
        return {name: Path(path) for name, path in self.arguments[argument].items()}

    def settings(self, argument: str, kind: type[S]) -> S:
        return self.pinned(self.arguments[argument], kind)

    def named_settings(self, argument: str, kind: type[S]) -> dict[str, S]:
        given = self.arguments.get(argument, {})
        return {name: self.pinned(raw, kind) for name, raw in given.items()}

    def pinned(self, raw: Mapping[str, Any], kind: type[S]) -> S:
        """Settings in which each hub model has the revision that was downloaded."""
        return kind.model_validate(_pin(raw, self._revisions))

    def with_revisions(self, argument: str) -> Any:
        return _pin(self.arguments[argument], self._revisions)

    @property
    def device(self) -> "torch.device":
        return devices.choose_device(self.device_name)

    def split_files(self, split: str) -> "SplitFiles":
        from vidcap.training.data import SplitFiles

        clips, entities = self.input(f"{split}_clips"), self.optional_input(f"{split}_entities")
        return SplitFiles(clips, self.inputs(f"{split}_features"), entities)

    def grounding(self) -> "SplitGrounding | None":
        for features in self.named_settings("grounding", FeatureSettings).values():
            from vidcap.metrics.grounding import SplitGrounding

            return SplitGrounding(features, self.inputs("grounded"), self.device_name)
        return None

    def run(self) -> "Run":
        """Where a training job works, and the key under which it may resume."""
        import torch

        from vidcap.loop.run import Run

        key = digest([self.stamp["code"], self.stamp["settings"], self._input_digests])
        folder, seed = self._snakemake.output[0], int(self.wildcards.get("seed", 0))
        seconds, processes = self.arguments["checkpoint_seconds"], self.arguments.get("gpus", 1)
        if processes > 1:
            torch.set_num_threads(max(1, self._snakemake.threads // processes))
        return Run(Path(folder).parent, key, seed, self.device, seconds, processes)

    def __enter__(self) -> Self:
        os.environ.setdefault("TQDM_MININTERVAL", "30")
        os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
        self._log = Path(self._snakemake.log[0])
        label = " ".join([self.stamp["script"], *self.wildcards.values()])
        log = self._log.open("a", encoding="utf-8", buffering=1)
        if os.environ.get(QUIET):
            for descriptor in (1, 2):  # Prints, and what C libraries and child processes write.
                os.dup2(log.fileno(), descriptor)
            sys.stderr = _Quiet(log, progress_file(self._log))
        else:
            sys.stderr = _Tee(sys.stderr, log, label)
        logging.basicConfig(stream=sys.stderr, force=True)
        logging.root.handlers[0].setFormatter(_Formatter())
        logging.getLogger("vidcap").setLevel(logging.INFO)
        self._remove_partial_files()
        if _is_alive(pid := self.arguments["snakemake_pid"]):  # A container may hide it.
            threading.Thread(target=_end_with, args=[pid], daemon=True).start()
        return self

    def __exit__(
        self, kind: object, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        progress_file(self._log).unlink(missing_ok=True)
        if error is None:
            self._write_record()
        elif isinstance(error, VidcapError):
            raise SystemExit(f"Error: {error}")
        elif isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise SystemExit(f"Error: the disk is full ({error}). Free some space and rerun.")
        elif isinstance(error, PermissionError):
            raise SystemExit(f"Error: {error.filename}: {error.strerror}. Check who may use it.")
        elif type(error).__name__ == "OutOfMemoryError":
            raise SystemExit(
                "Error: the GPU is out of memory. Use a smaller batch or a larger GPU."
            )
        elif isinstance(error, Exception):
            traceback.print_exception(error)
            raise SystemExit(f"This was not expected. The traceback is also in {self._log}.")

    @cached_property
    def _revisions(self) -> dict[str, str]:
        pins = [read_json(path) for path in self.inputs("pretrained")]
        return {pin["repository"]: pin["revision"] for pin in pins}

    @cached_property
    def _input_digests(self) -> dict[str, str]:
        return {str(path): ContentDigests().of(Path(path)) for path in self._snakemake.input}

    def _remove_partial_files(self) -> None:
        """Those of an earlier attempt that was killed. A job with weights has its own folder."""
        for output in map(Path, self._snakemake.output):
            name = "*" if output.name == "weights.safetensors" else f"{glob.escape(output.name)}.*"
            for partial in output.parent.glob(f".{name}{PARTIAL_SUFFIX}"):
                remove(partial)

    def _write_record(self) -> None:
        outputs = {name: Path(file) for name, file in self._snakemake.output.items()}
        files = [
            file
            for name, output in outputs.items()
            for file in (sorted(output.rglob("*")) if output.is_dir() else [output])
            if name not in _FOR_PEOPLE and file.is_file()
        ]
        record: Record = {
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
        write_record(record)
        if "provenance" in outputs:
            before = Records().ancestors(record)
            pretrained = {k: v for each in [*before, record] for k, v in each["pretrained"].items()}
            whole = record | {"pretrained": pretrained, "ancestors": before}
            RECORD.write(outputs["provenance"], whole, indent=1)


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
    if not isinstance(raw, Mapping):
        return raw
    if "revision" in raw and "model" in raw:
        pinned = revisions.get(raw["model"]) or revisions.get(f"timm/{raw['model']}")
        return {**raw, "revision": pinned or raw["revision"]}
    return {key: _pin(value, revisions) for key, value in raw.items()}


def _versions() -> dict[str, str]:
    versions = {"vidcap": vidcap.__version__, "python": platform.python_version()}
    for library in _LIBRARIES:
        for installed in metadata.distributions(name=library):
            versions.setdefault(library, installed.version)
    return versions


class _Tee(io.TextIOBase):
    """Writes whole lines to the log, and to the terminal under the job's label."""

    def __init__(self, terminal: TextIO, log: TextIO, label: str) -> None:
        self._terminal, self._log, self._label, self._rest = terminal, log, label, ""

    def write(self, text: str) -> int:
        # A progress bar starts each drawing with a carriage return, and never ends it.
        whole = self._rest + (f"{text}\n" if text.startswith("\r") else text)
        *lines, self._rest = whole.replace("\r", "\n").split("\n")
        for line in filter(str.strip, lines):
            print(f"[{self._label}] {line}", file=self._terminal, flush=True)
            print(line, file=self._log)
        return len(text)


class _Quiet(io.TextIOBase):
    """Writes to the log. It passes for a terminal, to get progress bars for the view of the run."""

    def __init__(self, log: TextIO, progress: Path) -> None:
        self._log, self._progress = log, progress

    def isatty(self) -> bool:
        return True

    def write(self, text: str) -> int:
        if text.startswith("\r"):
            self._progress.write_text(text.strip(), "utf-8")
        else:
            self._log.write(text)
        return len(text)


class _Formatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        text = super().format(record)
        return WARNING + text.removeprefix(WARNING) if record.levelno >= logging.WARNING else text
