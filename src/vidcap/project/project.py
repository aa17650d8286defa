"""A working folder: its config, and the ledger of what has been made in it."""

import atexit
import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from vidcap import snakefile
from vidcap.config.features import SHORT_SIDE, VlmTowerSettings
from vidcap.config.merge import merge
from vidcap.config.read import read_config
from vidcap.config.registry import allow_local_plugins
from vidcap.config.schema import Config, parse_config
from vidcap.errors import VidcapError
from vidcap.files.digests import ContentDigests
from vidcap.project.params import tracked
from vidcap.project.provenance import Ledger
from vidcap.project.shards import DIGESTS
from vidcap.project.staleness import Staleness

ROOT = Path(snakefile()).parent
USER_CONFIG = Path("vidcap.yaml")
RESERVED = ("cache", "logs", "pretrained", "provenance", "reports", "tables")
_NEAR_NAMES = ("vidcap.yaml", "vidcap.yml")


class Project:
    def __init__(self, overrides: Mapping[str, Any], may_download: bool = False) -> None:
        allow_local_plugins()
        self.defaults = defaults = read_config(ROOT / "config" / "config.yaml")
        self._own = own = merge(read_config(USER_CONFIG) if USER_CONFIG.exists() else {}, overrides)
        _notice_misnamed_config(own)
        self.ledger = Ledger()
        self.config = parse_config(defaults, own, self._made_at)
        own_datasets = [name for name in self.config.datasets if name not in defaults["datasets"]]
        for name in set(own_datasets).intersection(RESERVED):
            raise VidcapError(
                f"datasets.{name}: results/{name} has another use. Rename the dataset."
            )
        self.default_datasets = own_datasets or ["demo"]
        self.cache = Path(self.config.cache).expanduser()
        self.may_download = may_download
        self.digests = ContentDigests(DIGESTS)
        self.staleness = Staleness(self.ledger, self.digests, is_run=may_download)
        atexit.register(self._save_digests)

    @cached_property
    def config_for_other_languages(self) -> Config:
        """The default SigLIP reads only English. What the user has written still holds."""
        ungrounded = {"systems": {"best": {"consensus": {"grounding": 0}}}}
        return parse_config(merge(self.defaults, ungrounded), self._own, self._made_at)

    def _made_at(self, folder: str, tower: VlmTowerSettings) -> int | None:
        """The short side at which a set has features of this model and size, from images."""
        for output, job in self.ledger.items():
            if not output.startswith(f"results/{folder}/"):
                continue
            with suppress(KeyError, TypeError, VidcapError):  # Another kind of job, or of backbone.
                made = (features := job["stamp"]["settings"]["features"])["backbone"]
                is_alike = made["size"] == tower.size and "input" not in made
                if is_alike and made["model"] == tracked(tower, self.digests)["model"]:
                    return int(features.get("short_side", SHORT_SIDE))
        return None

    def _save_digests(self) -> None:
        with suppress(OSError, VidcapError):  # Without them, files are only read again.
            self.digests.save()


def _notice_misnamed_config(own: Mapping[str, Any]) -> None:
    for path in Path().iterdir():
        if path != USER_CONFIG and path.name.lower().removesuffix(".txt") in _NEAR_NAMES:
            problem = f"{path} is not read. Rename it {USER_CONFIG}, or pass it as --configfile."
            if not own:
                raise VidcapError(problem)
            if merge(read_config(path), own) != own:
                logging.getLogger("vidcap").warning("Warning: %s", problem)


@contextmanager
def plain_errors() -> Iterator[None]:
    """End with a user's mistake as a message. Snakemake would bury it in a traceback."""
    try:
        yield
    except VidcapError as error:
        raise SystemExit(f"vidcap: {error}") from None
    except OSError as error:  # Such as a folder that may not be read.
        raise SystemExit(f"vidcap: {error.filename}: {error.strerror or error}.") from None
    except KeyboardInterrupt:
        raise SystemExit(130) from None
