"""Pack a system into one portable folder."""

from harness import Job
from vidcap.bundle.write import write_bundle
from vidcap.config.features import FeatureSettings
from vidcap.report.card import model_card
from vidcap.systems.confidence import Calibration
from vidcap.systems.stored import SystemFiles

with Job(globals()["snakemake"]) as job:
    scores = {path.stem: path for path in job.inputs("scores")}
    system = job.settings("system", SystemFiles)
    confidence = next(map(Calibration.load, job.inputs("calibration")), None)
    card = model_card(
        job.wildcards["dataset"],
        job.wildcards["system"],
        scores,
        holds_captions=bool(system.consensus),
        calibrated_on=confidence.fitted_on if confidence else None,
    )
    features = job.named_settings("features", FeatureSettings)
    features |= job.named_settings("grounding", FeatureSettings)
    write_bundle(system, features, card, job.output("bundle"), confidence)
