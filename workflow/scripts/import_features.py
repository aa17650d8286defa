"""Import one split's features from the user's own files."""

from pathlib import Path

from vidcap.project.script import script
from vidcap.config.features import FeatureSettings
from vidcap.corpus.clips import Clip
from vidcap.features.imported import import_features


@script
def main(clips: list[Clip], features: FeatureSettings, collected: Path) -> None:
    import_features(clips, features, collected)
