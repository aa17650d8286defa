"""A system as files, in a project or in a bundle, and the one way from there to a `System`."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import Field

from vidcap.config.base import Settings
from vidcap.config.features import FeatureSettings, TransformersSettings, VlmTowerSettings
from vidcap.config.rewards import EntailmentSettings
from vidcap.config.training import DecodingSettings

if TYPE_CHECKING:
    from vidcap.systems.ensemble import Member
    from vidcap.systems.system import System


class MemberFiles(Settings):
    label: str
    model: Path  # Its folder.
    features: tuple[str, ...] = ()  # The names of the sets that it reads.
    tagger: Path | None = None  # The folder, if the model reads entities.
    # A bundle's own account of a pretrained member's base model. It is never stored.
    tower: VlmTowerSettings | None = Field(None, exclude=True)


class ConsensusFiles(Settings):
    neighbours: Path  # This file holds the consensus settings too.
    features: tuple[str, ...]  # The names of the sets that it was built from.
    entailment: EntailmentSettings | None = None  # The exact judge, or the distilled one's teacher.
    classifier: Path | None = None  # The distilled judge's folder.
    # The first set's backbone, for grounding. A bundle takes it from its account of that set.
    siglip: TransformersSettings | None = Field(None, exclude_if=lambda value: not value)


class SystemFiles(Settings):
    members: tuple[MemberFiles, ...] = ()
    tagger_features: tuple[str, ...] = ()
    decoding: DecodingSettings
    consensus: ConsensusFiles | None = None

    @property
    def taggers(self) -> list[Path]:
        return list(dict.fromkeys(member.tagger for member in self.members if member.tagger))

    @property
    def feature_sets(self) -> list[str]:
        names = [name for member in self.members for name in member.features]
        names += self.tagger_features if self.taggers else ()
        return list(dict.fromkeys([*names, *(self.consensus.features if self.consensus else ())]))


@contextmanager
def open_system(
    files: SystemFiles, device: str = "auto", verdicts: Path | None = None
) -> Iterator["System"]:
    """At the end, the NLI model's new answers are added to the cache `verdicts`, if it is given."""
    members = load_members(files, device) if files.members else []
    if (consensus := files.consensus) is None:
        from vidcap.systems.ensemble import Ensemble

        yield Ensemble(members)
        return
    from vidcap.systems.consensus import Consensus
    from vidcap.systems.neighbours import Neighbours

    with ExitStack() as stack:
        judge = grounding = None
        if consensus.entailment or consensus.classifier:
            from vidcap.entailment.distilled import open_judge

            judging = open_judge(consensus.entailment, consensus.classifier, device, verdicts)
            judge = stack.enter_context(judging)
        if consensus.siglip:
            from vidcap.metrics.grounding import Grounding

            siglip = FeatureSettings(backbone=consensus.siglip, precision="auto")
            grounding = Grounding(siglip, device, centred=False)
        neighbours = Neighbours.load(consensus.neighbours)
        yield Consensus(neighbours, consensus.features, members, judge, grounding)


def load_members(files: SystemFiles, device: str) -> list["Member"]:
    from vidcap.entities.tagger import load_tagger
    from vidcap.files.devices import choose_device
    from vidcap.models.trained import load_model
    from vidcap.systems.ensemble import Member

    on, tagger = choose_device(device), cache(load_tagger)
    return [
        Member(
            each.label,
            load_model(each.model, on, each.tower),
            each.features,
            tagger(each.tagger, on) if each.tagger else None,
            files.tagger_features,
        )
        for each in files.members
    ]
