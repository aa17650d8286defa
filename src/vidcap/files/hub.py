"""Pretrained models, from the Hugging Face hub or a folder. No other model ever stands in."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from vidcap.errors import VidcapError

_SMALL_FILES = ["*.json", "*.jinja", "*.txt", "*.model"]
_WEIGHTS = ("model*.safetensors", "pytorch_model*.bin")
_LOG_IN = "run `hf auth login` or set HF_TOKEN"


@dataclass(frozen=True)
class Snapshot:
    folder: Path
    revision: str | None  # The hub's commit; None for a user's folder.


def is_local(model: str) -> bool:
    return model.startswith(("/", ".", "~")) or Path(model).is_dir()


def snapshot(model: str, revision: str | None = None) -> Snapshot:
    """Find a model's files. The network is used only if they have not been downloaded yet."""
    if is_local(model):
        folder = Path(model).expanduser()
        if not folder.is_dir():
            raise VidcapError(f"{model} is not a folder. Give a model's folder or its hub name.")
        return Snapshot(folder, None)

    from huggingface_hub import snapshot_download
    from huggingface_hub.errors import GatedRepoError, RepositoryNotFoundError

    cause, advice = "it has no safetensors or PyTorch weights", "Check its name and the network."
    for offline in (True, False) if _is_listed(model, revision) else (False, True):
        for weights in _WEIGHTS:
            try:
                folder = Path(
                    snapshot_download(
                        model,
                        revision=revision,
                        allow_patterns=[*_SMALL_FILES, weights],
                        ignore_patterns=["*/*"],
                        local_files_only=offline,
                    )
                )
            except Exception as error:  # The hub's client shares no base class with httpx.
                if offline:
                    continue
                cause = (str(error).strip().splitlines() or [type(error).__name__])[0]
                if isinstance(error, GatedRepoError):
                    advice = f"It is gated: accept its terms on its page, and {_LOG_IN}."
                elif isinstance(error, RepositoryNotFoundError):
                    advice = f"Check its name. If it is private, {_LOG_IN}."
                break  # A failed download is no reason to fetch the weights in another format.
            if not (folder / "config.json").is_file():
                cause = f"{folder} has no config.json"
            elif any(folder.glob(weights)):
                return Snapshot(folder, folder.name)
    raise VidcapError(
        f"The model {model} could not be downloaded: {cause}\n"
        f"{advice} Or run `hf download {model} --local-dir FOLDER` on "
        "another machine, and set `model` to a copy of that folder."
    )


def missing_bytes(model: str, revision: str | None) -> int:
    """How much `snapshot` would download. 0 too if the hub can't be asked."""
    from huggingface_hub import snapshot_download
    from huggingface_hub.utils.tqdm import disable_progress_bars

    with suppress(Exception), disable_progress_bars():
        for weights in _WEIGHTS:
            files = snapshot_download(
                model, revision=revision, allow_patterns=weights, dry_run=True
            )
            if files:
                return sum(file.file_size or 0 for file in files if file.will_download)
    return 0


def _is_listed(model: str, revision: str | None) -> bool:
    """Whether the cache has the model's list of files, and so can tell if any are missing.

    timm and transformers cache only the files that they read, and no list.
    """
    from huggingface_hub import get_cached_repo_tree
    from huggingface_hub.errors import CachedRepoTreeNotFoundError, HFValidationError

    try:
        get_cached_repo_tree(model, revision=revision)
    except (CachedRepoTreeNotFoundError, HFValidationError):
        return False
    return True


@contextmanager
def quiet_transformers() -> Iterator[None]:
    """Its notes on unused heads alarm for nothing. Callers refuse missing weights themselves."""
    from transformers.utils import logging

    verbosity, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if bars:
            logging.enable_progress_bar()


@contextmanager
def loading(model: str, kind: str, remedy: str) -> Iterator[None]:
    """Quietly, and with whatever transformers raises as an error that names the way out."""
    try:
        with quiet_transformers():
            yield
    except VidcapError:
        raise
    except Exception as error:  # transformers has no base class for its errors.
        cause = str(error).strip().partition("\n")[0]
        raise VidcapError(f"{model} can't be loaded as {kind}: {cause}\n{remedy}") from error
