"""The entity tagger of Caglayan et al. (2019), and its folder: weights and tagger.json."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from vidcap.config.entities import TaggerSettings
from vidcap.entities.scores import write_scores
from vidcap.errors import VidcapError
from vidcap.features.file import JoinedFeatures
from vidcap.files.formats import Format, damaged
from vidcap.loop.masked import Masked, pad
from vidcap.loop.run import WEIGHTS
from vidcap.loop.weights import load_weights

DESCRIPTION = "tagger.json"
_TAGGER = Format("tagger", 1)
BATCH_VIDEOS = 64


class Tagger(nn.Module):
    """Gives each entity the probability that a video's captions mention it."""

    def __init__(self, settings: TaggerSettings, width: int, entities: Sequence[str]) -> None:
        super().__init__()
        self.settings, self.width, self.entities = settings, width, tuple(entities)
        hidden = settings.hidden
        self.project = nn.Linear(width, hidden, bias=False)
        # One bidirectional GRU would need packing, which is slow and makes the host wait for a GPU.
        self.forwards = nn.GRU(hidden, hidden, batch_first=True)
        self.backwards = nn.GRU(hidden, hidden, batch_first=True)
        self.merge = nn.Linear(2 * hidden, hidden, bias=False)
        self.dropout = nn.Dropout(settings.dropout)
        self.output = nn.Linear(hidden, len(entities), bias=False)

    def forward(self, features: Masked) -> Tensor:
        return self.logits(features).sigmoid()  # (B, C)

    def logits(self, features: Masked) -> Tensor:
        mask = features.mask  # (B, T)
        rows = self.project(features.values)  # (B, T, H)
        states = [self.forwards(rows)[0], self.backwards(_reversed(rows, mask))[0]]
        # A mean ignores order and commutes with a linear layer, so it can be taken first.
        mean = Masked(torch.cat(states, dim=2), mask).mean()  # (B, 2H)
        logits: Tensor = self.output(self.dropout(self.merge(mean)))  # (B, C)
        return logits

    def describe(self, folder: Path) -> None:
        """Write all that `load_tagger` needs beside the weights."""
        settings = self.settings.model_dump(mode="json")
        content = {"settings": settings, "width": self.width, "entities": self.entities}
        _TAGGER.write(folder / DESCRIPTION, content, indent=1)


def load_tagger(folder: Path, device: torch.device | str = "cpu") -> Tagger:
    """A trained tagger, frozen and ready to score."""
    content = _TAGGER.read(folder / DESCRIPTION)
    try:
        tagger = Tagger(
            TaggerSettings(**content["settings"]), content["width"], content["entities"]
        )
    except (KeyError, TypeError, ValueError) as error:
        raise damaged(folder / DESCRIPTION, error) from error
    try:
        tagger.load_state_dict(load_weights(folder / WEIGHTS))
    except RuntimeError as error:
        raise damaged(folder / WEIGHTS, f"it does not fit {DESCRIPTION}") from error
    return tagger.requires_grad_(False).to(device).eval()


def _reversed(rows: Tensor, mask: Tensor) -> Tensor:
    """Each sequence's real rows, last to first, and only then its padding."""
    order = mask.sum(1, keepdim=True) - mask.cumsum(1)  # (B, T)
    return rows.gather(1, order.unsqueeze(2).expand_as(rows))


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
