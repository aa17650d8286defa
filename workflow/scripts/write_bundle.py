"""Pack a system into one portable folder."""

from harness import Job
from vidcap.bundle.write import write_bundle
from vidcap.config.features import FeatureSettings
from vidcap.report.card import model_card
from vidcap.systems.stored import SystemFiles

with Job(globals()["snakemake"]) as job:
    scores = {path.stem: path for path in job.inputs("scores")}
    system = job.settings("system", SystemFiles)
    write_bundle(
        system,
        {name: job.pinned(raw, FeatureSettings) for name, raw in job.arguments["features"].items()},
        model_card(
            job.wildcards["dataset"], job.wildcards["system"], scores, bool(system.consensus)
        ),
        job.output("bundle"),
    )
