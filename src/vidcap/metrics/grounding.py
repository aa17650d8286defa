"""Grounding: how well a caption fits the frames themselves. It needs no references.

It is the cosine between SigLIP's embedding of the caption and the mean of the frames' embeddings,
which are the features of a `transformers` backbone on that model; or the same of X-CLIP. Vague and
garbled texts are near to every picture, so a text's cosine with the average video is taken off.
"""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from vidcap.config.features import FeatureSettings, TransformersSettings
from vidcap.errors import VidcapError
from vidcap.features import text
from vidcap.features.file import FeatureFile, Rows
from vidcap.features.precision import fastest, nearest
from vidcap.files.devices import choose_device
from vidcap.files.digests import digest
from vidcap.files.formats import read_json
from vidcap.files.hub import quiet_transformers, snapshot
from vidcap.metrics.scores import GROUNDING, Scores

logger = logging.getLogger(__name__)

# By `Grounding.model`, which a copy in a folder keeps. `python -m benchmarks.grounding` makes one.
AVERAGE_VIDEOS = Path(__file__).with_name("average_videos.json")
_REMEDY = "Name a feature set like `siglip` or `xclip`, with no `pooling` or `weights`."


class Grounding:
    def __init__(self, features: FeatureSettings, device: str, centred: bool = True) -> None:
        """Not `centred`, it is the plain cosine, which favours captions that are safe to say."""
        from transformers import AutoConfig

        backbone = features.backbone
        if not isinstance(backbone, TransformersSettings) or (
            backbone.pooling != "summary" or backbone.weights
        ):
            raise VidcapError(f"Grounding can't read these features. {_REMEDY}")
        folder = snapshot(backbone.model, backbone.revision).folder
        with quiet_transformers():
            config = AutoConfig.from_pretrained(folder, trust_remote_code=False)
        kinds = "xclip" if backbone.name == "xclip" else "siglip"
        if not config.model_type.startswith(kinds) or not hasattr(config, "text_config"):
            raise VidcapError(f"{backbone.model} has no SigLIP text tower. {_REMEDY}")
        on, asked = choose_device(device), features.precision
        self._embed = text.shared(
            folder, fastest(on) if asked == "auto" else nearest(asked, on), on
        )
        tower = self._embed.network
        self.model = digest(getattr(tower, "head", tower.final_layer_norm).bias.tolist())
        average = read_json(AVERAGE_VIDEOS).get(self.model) if centred else 0
        if average is None:
            logger.warning(
                "The average video is not known for %s, so grounding is its plain cosine, which "
                "favours vague captions. It is known for the default `siglip`.",
                backbone.model,
            )
        self._average = np.array(average or 0)

    def __call__(self, captions: Sequence[str], frames: Sequence[Rows]) -> NDArray[np.float64]:
        """One score for each caption, against its own video's rows."""
        pairs = zip(self._embed(captions), frames, strict=True)
        return np.array([vector @ (pooled(rows) - self._average) for vector, rows in pairs])


class SplitGrounding:
    """Grounding by a video's id, on the feature files of some splits."""

    def __init__(self, features: FeatureSettings, files: Sequence[Path], device: str) -> None:
        self._grounding = Grounding(features, device)
        self._files = {id: file for file in map(FeatureFile, files) for id in file.ids}

    def __call__(self, ids: Sequence[str], captions: Sequence[str]) -> NDArray[np.float64]:
        if absent := [id for id in ids if id not in self._files]:
            raise VidcapError(f'"{absent[0]}" has no features for grounding. See the data report.')
        return self._grounding(captions, [self._files[id].read(id) for id in ids])


def with_grounding(scores: Scores, cosines: NDArray[np.float64]) -> Scores:
    """`cosines` has a value for each of the scored videos, in their order."""
    if not scores.videos:
        return replace(scores, totals=scores.totals | {GROUNDING: None})
    totals = scores.totals | {GROUNDING: 100 * float(cosines.mean())}
    statistics = scores.statistics | {GROUNDING: cosines[:, None]}
    return replace(scores, totals=totals, statistics=statistics)


def pooled(rows: Rows) -> NDArray[np.float64]:
    return unit(unit(rows).mean(0))


def unit(vectors: Rows | NDArray[np.float64]) -> NDArray[np.float64]:
    vectors = vectors.astype(np.float64)
    return np.asarray(vectors / np.linalg.norm(vectors, axis=-1, keepdims=True))
