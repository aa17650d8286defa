"""Grounding: how well a caption fits the frames themselves. It needs no references.

It is the cosine between SigLIP's embedding of the caption and the mean of the frames' embeddings,
which are the features of a `transformers` backbone on that model. Vague and garbled texts are near
to every picture, so a text's cosine with the average video is taken off.
"""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray

from vidcap.config.features import FeatureSettings, TransformersSettings
from vidcap.errors import VidcapError
from vidcap.features.file import FeatureFile, Rows
from vidcap.files.devices import choose_device
from vidcap.files.digests import digest
from vidcap.files.formats import read_json
from vidcap.files.hub import quiet_transformers, snapshot
from vidcap.metrics.scores import GROUNDING, Scores

logger = logging.getLogger(__name__)

BATCH_CAPTIONS = 32
# By `Grounding.model`, which a copy in a folder keeps. `python -m benchmarks.grounding` makes one.
AVERAGE_VIDEOS = Path(__file__).with_name("average_videos.json")
_REMEDY = "Name a feature set like `siglip`: a SigLIP model, with no `pooling` or `weights`."


class Grounding:
    def __init__(self, features: FeatureSettings, device: str, centred: bool = True) -> None:
        """Not `centred`, it is the plain cosine, which favours captions that are safe to say."""
        from transformers import AutoConfig, AutoModel, AutoTokenizer

        backbone = features.backbone
        if not isinstance(backbone, TransformersSettings) or (
            backbone.pooling != "summary" or backbone.weights
        ):
            raise VidcapError(f"Grounding can't read these features. {_REMEDY}")
        folder = snapshot(backbone.model, backbone.revision).folder
        with quiet_transformers():
            config = AutoConfig.from_pretrained(folder, trust_remote_code=False)
            if not config.model_type.startswith("siglip") or not hasattr(config, "text_config"):
                raise VidcapError(f"{backbone.model} has no SigLIP text tower. {_REMEDY}")
            self._tokenizer = AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
            whole = AutoModel.from_pretrained(folder, dtype=torch.float32)
        self.model = digest(whole.text_model.head.bias.tolist())
        average = read_json(AVERAGE_VIDEOS).get(self.model) if centred else 0
        if average is None:
            logger.warning(
                "The average video is not known for %s, so grounding is its plain cosine, which "
                "favours vague captions. It is known for the default `siglip`.",
                backbone.model,
            )
        self._average = np.array(average or 0)
        self._device = choose_device(device)
        self._tower = whole.text_model.to(self._device).eval()
        self._length = config.text_config.max_position_embeddings

    def __call__(self, captions: Sequence[str], frames: Sequence[Rows]) -> NDArray[np.float64]:
        """One score for each caption, against its own video's rows."""
        distinct = list(dict.fromkeys(captions))
        texts: dict[str, NDArray[np.float64]] = {}
        for first in range(0, len(distinct), BATCH_CAPTIONS):
            batch = distinct[first : first + BATCH_CAPTIONS]
            texts.update(zip(batch, self._embed(batch), strict=True))
        pairs = zip(captions, frames, strict=True)
        return np.array([texts[text] @ (pooled(rows) - self._average) for text, rows in pairs])

    @torch.inference_mode()
    def _embed(self, captions: Sequence[str]) -> NDArray[np.float64]:
        """As SigLIP was trained: in lower case, and padded to full length with no mask."""
        lower = [caption.lower() for caption in captions]
        ids = self._tokenizer(lower, padding="max_length", truncation=True, max_length=self._length)
        found = self._tower(torch.tensor(ids["input_ids"], device=self._device))
        return _unit(found.pooler_output.float().cpu().numpy())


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
    return _unit(_unit(rows).mean(0))


def _unit(vectors: Rows | NDArray[np.float64]) -> NDArray[np.float64]:
    vectors = vectors.astype(np.float64)
    return np.asarray(vectors / np.linalg.norm(vectors, axis=-1, keepdims=True))
