"""The scoring stage: every system and seed on one split, or on several folds as one set."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from vidcap.config.rewards import ClaimSettings, EntailmentSettings
from vidcap.corpus.clips import load_clips
from vidcap.entailment.support import open_claim_judge
from vidcap.errors import VidcapError
from vidcap.metrics.captions import load_captions, load_seed_captions
from vidcap.metrics.claims import with_claims
from vidcap.metrics.coco import Scorer
from vidcap.metrics.scores import SplitScores, SystemScores

if TYPE_CHECKING:
    from vidcap.metrics.grounding import SplitGrounding

logger = logging.getLogger(__name__)

Files = Path | Sequence[Path]  # One file, or one for each fold.
T = TypeVar("T")


def score_split(
    clips: Files,
    captions: Mapping[str, Files],
    seeds: Mapping[str, Files],
    output: Path,
    entailment: EntailmentSettings | None,
    device: str,
    cache: Path | None,
    meteor: bool = True,
    grounding: "SplitGrounding | None" = None,
    claims: ClaimSettings | None = None,
) -> SplitScores:
    """Write the scores of each system in `captions`, and of its `seeds` where it has any."""
    known = _pool(
        (path, {clip.id: clip.captions for clip in load_clips(path)}) for path in _paths(clips)
    )
    references = {id: theirs for id, theirs in known.items() if theirs}

    def scorable(files: list[tuple[Path, dict[str, str]]]) -> dict[str, str]:
        for path, own in files:
            if strangers := sorted(own.keys() - known.keys()):
                raise VidcapError(
                    f'{path} has a caption for "{strangers[0]}", which is not in the split. '
                    "Delete it and rerun: it will be remade."
                )
        return {id: caption for id, caption in _pool(files).items() if id in references}

    sets: dict[tuple[str, str | None], dict[str, str]] = {}  # By system and seed's label.
    for system, files in captions.items():
        sets[system, None] = scorable([(path, load_captions(path)) for path in _paths(files)])
        folds = [(path, load_seed_captions(path)) for path in _paths(seeds.get(system, ()))]
        for label in dict.fromkeys(label for _, fold in folds for label in fold):
            sets[system, label] = scorable([(path, fold.get(label, {})) for path, fold in folds])
        if (videos := len(sets[system, None])) < len(references):
            logger.warning(
                "%s has captions for only %d of the split's %d videos, so its scores cannot be "
                "compared with those on the whole split. The data report says what is missing.",
                *(system, videos, len(references)),
            )

    scorer = Scorer(references, entailment, device, cache, meteor)
    scored, signature = scorer.score(list(sets.values())), scorer.signature
    if claims:
        judge = open_claim_judge(claims, device, cache)
        scored = with_claims(scored, references, judge)
        signature += f"|claims:{judge.signature}"
    systems: dict[str, SystemScores] = {}
    for (system, seed), scores in zip(sets, scored, strict=True):
        if grounding:
            from vidcap.metrics.grounding import with_grounding

            scores = with_grounding(scores, grounding(scores.ids, scores.captions))
        if seed is None:
            systems[system] = SystemScores(scores, {})
        else:
            systems[system].seeds[seed] = scores
    result = SplitScores(systems, len(references), signature)
    result.save(output)
    return result


def _paths(files: Files) -> Sequence[Path]:
    return [files] if isinstance(files, Path) else files


def _pool(files: Iterable[tuple[Path, Mapping[str, T]]]) -> dict[str, T]:
    pooled: dict[str, T] = {}
    for path, own in files:
        if repeated := sorted(pooled.keys() & own.keys()):
            raise VidcapError(
                f'{path} holds "{repeated[0]}", and so does an earlier fold. Pool only folds that '
                "share no video."
            )
        pooled |= own
    return pooled
