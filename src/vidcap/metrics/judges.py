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
    """The distilled classifier, which refers close calls to `nli`; or else `nli`, or nothing.

    The NLI model's new answers are cached at the end.
    """
    exact = Entailment(nli, device, cache) if nli else None
    try:
        if distilled is None:
            yield exact
        else:
            from vidcap.files.devices import choose_device
            from vidcap.metrics.distilled import DistilledEntailment

            yield DistilledEntailment.load(distilled.parent, choose_device(device), exact)
    finally:
        if exact:
            exact.save()
