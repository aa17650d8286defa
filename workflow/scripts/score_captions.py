"""Score the systems' captions, and those of each of their seeds."""

from pathlib import Path

from vidcap.project.script import Job, script
from vidcap.config.features import FeatureSettings
from vidcap.config.rewards import ClaimSettings, EntailmentSettings
from vidcap.metrics.grounding import SplitGrounding
from vidcap.metrics.split import score_split


@script
def main(
    clips: list[Path],
    captions: dict[str, list[Path]],
    seeds: dict[str, list[Path]],
    entailment: EntailmentSettings,
    grounding: dict[str, FeatureSettings],
    grounded: list[Path],
    claims: ClaimSettings | None,
    scores: Path,
    job: Job,
) -> None:
    scorer = next((SplitGrounding(each, grounded, job.device) for each in grounding.values()), None)
    judges = entailment, job.device, job.verdicts
    score_split(clips, captions, seeds, scores, *judges, grounding=scorer, claims=claims)
