"""A working directory with its config: the datasets' plans, each made when first needed."""

import gc
import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from vidcap.config.base import suggestion
from vidcap.config.editions import taken_names
from vidcap.config.merge import merge
from vidcap.config.read import read_config
from vidcap.config.registry import allow_local_plugins
from vidcap.config.schema import parse_config
from vidcap.errors import VidcapError
from vidcap.files.digests import ContentDigests
from wiring.catalog import Catalog
from wiring.plan import Plan
from wiring.receipts import register_user
from wiring.records import begun_editions, read_record, record_path
from wiring.stamps import Arguments, changes, stamp

ROOT = Path(__file__).parents[2]
USER_CONFIG = Path("vidcap.yaml")
CHANGES = "VIDCAP_CHANGES"  # `vidcap check` names a file here, to learn why jobs are stale.
RESERVED = ("cache", "logs", "pretrained", "provenance", "reports", "tables")


class Project:
    def __init__(self, overrides: Mapping[str, Any], may_download: bool = False) -> None:
        allow_local_plugins()
        defaults = read_config(ROOT / "config" / "config.yaml")
        own = read_config(USER_CONFIG) if USER_CONFIG.exists() else {}
        own = merge(own, overrides)
        self.config = parse_config(defaults, own, begun_editions())
        taken = taken_names(defaults, own)
        self.own_datasets = [
            name
            for name in own.get("datasets") or {}
            if name not in defaults["datasets"] or ("datasets", name) in taken
        ]
        for name in set(self.own_datasets).intersection(RESERVED):
            raise VidcapError(
                f"datasets.{name}: results/{name} has another use. Rename the dataset."
            )
        self.default_datasets = self.own_datasets or ["demo"]
        self.cache = Path(os.path.expanduser(self.config.cache))
        self.may_download = may_download
        self.digests = ContentDigests(Path(".snakemake/vidcap/digests.json"))
        self._catalogs: dict[str, Catalog] = {}
        self._plans: dict[str, Plan] = {}

    def plan(self, name: str) -> Plan:
        """The plan of a dataset, or of one of its folds, named `<dataset>/fold<N>`."""
        if name not in self._plans:
            dataset, _, fold = name.partition("/fold")
            if dataset not in self.config.datasets:
                hint = suggestion(dataset, self.config.datasets)
                raise VidcapError(f'The config has no dataset "{dataset}". {hint}')
            if dataset not in self._catalogs:
                with _no_garbage_collection():
                    self._catalogs[dataset] = Catalog.read(
                        dataset, self.config, self.digests, self.may_download
                    )
            catalog = self._catalogs[dataset].fold(int(fold)) if fold else self._catalogs[dataset]
            if self.may_download and not self._plans:  # No dry run, so it will use the cache.
                register_user(self.cache)
            self._plans[name] = Plan(name, self, catalog.thinned())
        return self._plans[name]

    def stamp(self, script: str, wildcards: Mapping[str, str], arguments: Arguments) -> str:
        last = read_record(record_path(script, wildcards))
        current = stamp(script, arguments, self.digests, last)
        if last and CHANGES in os.environ:
            note = {"output": last["outputs"][0], "changes": changes(last["stamp"], current)}
            with open(os.environ[CHANGES], "a") as notes:
                print(json.dumps(note), file=notes)
        return current


@contextmanager
def _no_garbage_collection() -> Iterator[None]:
    """A corpus is millions of objects without cycles, which the collector would search in vain."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


@contextmanager
def plain_errors() -> Iterator[None]:
    """End with a user's mistake as a message. Snakemake would bury it in a traceback."""
    try:
        yield
    except VidcapError as error:
        raise SystemExit(f"vidcap: {error}") from None
    except OSError as error:  # Such as a folder that may not be read.
        raise SystemExit(f"vidcap: {error.filename}: {error.strerror or error}.") from None
