"""Import one split's features from the user's own files."""

from harness import Job
from vidcap.config.features import FeatureSettings
from vidcap.corpus.clips import Clip
from vidcap.features.imported import import_features

with Job(globals()["snakemake"]) as job:
    clips = [Clip(**clip) for clip in job.arguments["clips"]]
    import_features(clips, job.settings("features", FeatureSettings), job.output("features"))
