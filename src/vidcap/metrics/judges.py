"""Choosing between the exact entailment classifier and the distilled one."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from vidcap.config.rewards import EntailmentSettings
from vidcap.metrics.entailment import Entailment

if TYPE_CHECKING:
    from vidcap.metrics.distilled import DistilledEntailment


@contextmanager
def open_judge(
    nli: EntailmentSettings | None, distilled: Path | None, device: str, cache: Path
) -> Iterator["Entailment | DistilledEntailment | None"]:
    """The judge that is given, if any. The exact one's new answers are cached at the end."""
    if distilled is not None:
        from vidcap.files.devices import choose_device
        from vidcap.metrics.distilled import DistilledEntailment

        yield DistilledEntailment.load(distilled.parent, choose_device(device))
    elif nli is not None:
        exact = Entailment(nli, device, cache)
        try:
            yield exact
        finally:
            exact.save()
    else:
        yield None
