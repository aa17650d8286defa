"""Pack a system into one portable folder."""

from pathlib import Path

from vidcap.project.script import BySplit, Job, script
from vidcap.bundle.manifest import CARD
from vidcap.bundle.write import write_bundle
from vidcap.config.features import FeatureSettings
from vidcap.project.precision import PrecisionPin
from vidcap.project.provenance import Ledger
from vidcap.report.card import model_card
from vidcap.systems.confidence import Calibration
from vidcap.systems.stored import SystemFiles


@script
def main(
    system: SystemFiles,
    features: dict[str, FeatureSettings],
    grounding: dict[str, FeatureSettings],
    pins: dict[str, PrecisionPin | None],
    calibration: Path | None,
    scores: BySplit,
    val_teacher: str | None,
    bundle: Path,
    job: Job,
) -> None:
    confidence = Calibration.load(calibration) if calibration else None
    card = model_card(
        job.wildcards["dataset"],
        job.wildcards["system"],
        scores,
        holds_captions=bool(system.consensus),
        calibrated_on=confidence.fitted_on if confidence else None,
        val_teacher=val_teacher,
    )
    trained_in = {name: pin.read() for name, pin in pins.items() if pin}
    earlier = Ledger().get(str(bundle), {}).get("digests", {}).get(str(bundle / CARD))
    write_bundle(system, features | grounding, card, bundle, confidence, earlier, trained_in)
