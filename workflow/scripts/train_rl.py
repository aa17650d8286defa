"""Fine-tune one seed's captioner with the mixed policy-gradient loss."""

from pathlib import Path

from vidcap.project.script import Job, script
from vidcap.config.captioners import Captioner
from vidcap.config.features import FeatureSettings
from vidcap.config.rewards import ClaimSettings, EntailmentSettings
from vidcap.config.training import RlSettings
from vidcap.entailment.distilled import open_judge
from vidcap.entailment.support import open_claim_judge
from vidcap.metrics.grounding import SplitGrounding
from vidcap.training.data import SplitFiles
from vidcap.training.rl import train_rl


@script
def main(
    train_clips: Path,
    train_features: list[Path],
    train_entities: Path | None,
    val_clips: Path,
    val_features: list[Path],
    val_entities: Path | None,
    vocabulary: Path | None,
    captioner: Captioner,
    start: Path,
    rl: RlSettings,
    nli: EntailmentSettings | None,
    distilled: Path | None,
    grounding: dict[str, FeatureSettings],
    grounded: list[Path],
    claims: ClaimSettings | None,
    gpus: int,
    job: Job,
) -> None:
    train = SplitFiles(train_clips, train_features, train_entities)
    val = SplitFiles(val_clips, val_features, val_entities)
    scorer = next((SplitGrounding(each, grounded, job.device) for each in grounding.values()), None)
    classifier = distilled.parent if distilled else None
    claim_judge = open_claim_judge(claims, job.device, job.verdicts) if claims else None
    run = job.training(gpus)
    with open_judge(nli, classifier, job.device, job.verdicts) as judge:
        train_rl(train, val, start, rl, run, judge, vocabulary, captioner, scorer, claim_judge)
    if claim_judge:
        claim_judge.save()
