"""Fit a system's confidence to the entailment verdicts on the validation split."""

from pathlib import Path

from vidcap.project.script import Job, script
from vidcap.config.features import FeatureSettings
from vidcap.config.rewards import EntailmentSettings
from vidcap.systems.calibrate import calibrate
from vidcap.systems.stored import SystemFiles


@script
def main(
    system: SystemFiles,
    grounding: dict[str, FeatureSettings],
    features: dict[str, Path],
    clips: Path,
    details: Path,
    entailment: EntailmentSettings,
    calibration: Path,
    job: Job,
) -> None:
    calibrate(
        system, grounding, features, clips, details, entailment, job.device, job.verdicts
    ).save(calibration)
