"""Scoring videos with a trained tagger."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray

from vidcap.entities.scores import write_scores
from vidcap.entities.tagger import Tagger, load_tagger
from vidcap.errors import VidcapError
from vidcap.features.file import JoinedFeatures
from vidcap.loop.masked import pad

BATCH_VIDEOS = 64


def tag_split(tagger: Path, features: Sequence[Path], output: Path, device: torch.device) -> None:
    """Write the scores of every video that has features. It needs no captions."""
    model, joined = load_tagger(tagger, device), JoinedFeatures(features)
    write_scores(output, model.entities, tag(model, joined, joined.ids))


def tag(
    tagger: Tagger, features: JoinedFeatures, videos: Sequence[str]
) -> Iterator[tuple[str, NDArray[np.float32]]]:
    """Each video with its scores (C,)."""
    if videos:
        check_width(features, tagger.width)
    for start in range(0, len(videos), BATCH_VIDEOS):
        batch = videos[start : start + BATCH_VIDEOS]
        rows = pad([features.read(video) for video in batch]).to(tagger.output.weight.device)
        with torch.no_grad():
            scores = tagger(rows).cpu().numpy()  # (B, C)
        yield from zip(batch, scores, strict=True)


def check_width(features: JoinedFeatures, width: int) -> None:
    if features.width != width:
        raise VidcapError(
            f"{file_names(features)}: the features are {features.width} wide, and the tagger's "
            f"training features {width}. Give every split the same features."
        )


def file_names(features: JoinedFeatures) -> str:
    return ", ".join(str(file.path) for file in features.files)
