"""Pack a system into one portable folder."""

from pathlib import Path

from harness import Job
from vidcap.bundle.write import ConsensusFiles, MemberFiles, write_bundle
from vidcap.config.features import FeatureSettings
from vidcap.config.rewards import EntailmentSettings
from vidcap.config.training import DecodingSettings
from vidcap.report.card import model_card

with Job(globals()["snakemake"]) as job:
    members = [
        MemberFiles(label, Path(model), features, Path(tagger) if tagger else None)
        for label, model, features, tagger in job.arguments["members"]
    ]
    consensus = None
    if neighbours := job.optional_input("neighbours"):
        nli = job.settings("nli", EntailmentSettings) if job.arguments["nli"] else None
        distilled = next((file.parent for file in job.inputs("distilled")), None)
        consensus = ConsensusFiles(neighbours, job.arguments["own_features"], nli, distilled)
    scores = {path.stem: path for path in job.inputs("scores")}
    write_bundle(
        members,
        {name: job.pinned(raw, FeatureSettings) for name, raw in job.arguments["features"].items()},
        job.settings("decoding", DecodingSettings),
        model_card(job.wildcards["dataset"], job.wildcards["system"], scores),
        job.output("bundle"),
        tagger_features=job.arguments["tagger_features"],
        consensus=consensus,
    )
