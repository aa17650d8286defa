"""What `precision: auto` has come to mean for a dataset's feature set.

Its shards may run on unlike machines, so the first to start chooses for all.
"""

import logging
import uuid
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import cast

from vidcap.config.features import FeatureSettings, Precision
from vidcap.files.atomic import PARTIAL_SUFFIX, remove
from vidcap.files.devices import choose_device


@dataclass(frozen=True)
class PrecisionPin:
    folder: Path  # Holds one file, named for the precision.
    found: Precision | None  # That of the shards which are there already.

    def read(self) -> Precision | None:
        return next((cast(Precision, file.name) for file in self.folder.glob("[!.]*")), self.found)

    def settle(self, settings: FeatureSettings, device: str) -> tuple[Precision, str]:
        """The precision, which is this machine's fastest if none is pinned, and a device for it."""
        from vidcap.features.precision import fastest

        on = choose_device(device)
        scratch = self.folder.with_name(f".{uuid.uuid4().hex}{PARTIAL_SUFFIX}")
        scratch.mkdir(parents=True)
        (scratch / (self.found or fastest(on, settings.suits_int8))).touch()
        with suppress(OSError):  # Nothing is renamed onto a folder that holds a file, even on NFS.
            scratch.rename(self.folder)
        remove(scratch)
        precision = self.read()
        assert precision is not None
        if precision == "int8" and on.type != "cpu":
            logging.warning(
                "These features were begun in int8 on a CPU, so the rest are made on a CPU too. "
                "To make them all on the GPU, give the set `precision: bfloat16`."
            )
            return precision, "cpu"
        return precision, device
