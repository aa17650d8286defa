"""Videos' mined entities, their vocabulary, and how well a prediction matches them."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from vidcap.errors import VidcapError
from vidcap.files.formats import Format, damaged, read_tsv, write_tsv

_MINED = Format("mined_entities", 1)
FIGURES = ("precision", "recall", "F1", "video_F1")


@dataclass(frozen=True)
class Mined:
    entities: dict[str, list[str]]  # Of each clip that has captions, sorted.
    groups: dict[str, str]  # Of every clip, so that folds can keep a recording together.

    def save(self, path: Path) -> None:
        _MINED.write(path, vars(self))

    @classmethod
    def load(cls, path: Path) -> "Mined":
        return cls(**_MINED.read(path))


def build_entity_vocabulary(mined_train: Path, output: Path, min_videos: int) -> None:
    """List the entities of at least `min_videos` training videos, the commonest first."""
    videos = Mined.load(mined_train).entities
    counts = Counter(entity for entities in videos.values() for entity in entities)
    most = max(counts.values(), default=0)
    if most < min_videos:
        way_out = f"Lower it to {most} or less." if most else "Check that it has English captions."
        raise VidcapError(
            f"{mined_train}: the entity vocabulary is empty. Of {len(videos)} training videos, at "
            f"most {most} share an entity, and entities.min_videos is {min_videos}. {way_out}"
        )
    ranked = sorted(counts.items(), key=lambda item: (-item[1], item[0]))
    rows = [{"entity": entity, "videos": count} for entity, count in ranked if count >= min_videos]
    write_tsv(output, ["entity", "videos"], rows)


def load_entity_vocabulary(path: Path) -> dict[str, int]:
    """Each entity's number of training videos, in the order of the tagger's outputs."""
    try:
        counts = {row["entity"]: int(row["videos"]) for row in read_tsv(path)}
    except FileNotFoundError:
        raise VidcapError(f"{path} does not exist. Check the path, or build it first.") from None
    except (KeyError, TypeError, ValueError) as error:
        raise damaged(path, "each row needs an entity and its number of videos") from error
    if not counts:
        raise damaged(path, "it lists no entity")
    return counts


def write_video_entities(mined: Path, vocabulary: Path, output: Path) -> None:
    """A table for people to read: each video's entities that are in the vocabulary."""
    known = load_entity_vocabulary(vocabulary)
    rows = [
        {"video": video, "entities": " ".join(entity for entity in entities if entity in known)}
        for video, entities in Mined.load(mined).entities.items()
    ]
    write_tsv(output, ["video", "entities"], rows)


class Labels:
    """The entities of one split's captioned videos, as positions in a vocabulary."""

    def __init__(self, mined: Path, vocabulary: Iterable[str]) -> None:
        positions = {entity: position for position, entity in enumerate(vocabulary)}
        self.size = len(positions)
        self.positions = {
            video: [positions[entity] for entity in entities if entity in positions]
            for video, entities in Mined.load(mined).entities.items()
        }

    def matrix(self, videos: Sequence[str]) -> NDArray[np.bool_]:
        present = np.zeros((len(videos), self.size), np.bool_)  # (B, C)
        for row, video in zip(present, videos, strict=True):
            row[self.positions[video]] = True
        return present


def f1_scores(
    predictions: Iterable[tuple[str, NDArray[np.bool_]]], labels: Labels
) -> dict[str, float]:
    """Score (video, chosen entities (C,)) pairs, x100: micro averages, and F1's mean by video."""
    counts = [
        (chosen[labels.positions[video]].sum(), chosen.sum(), len(labels.positions[video]))
        for video, chosen in predictions
    ]
    hits, predicted, true = np.array(counts).T  # each (videos,)
    sizes = predicted + true
    figures = (
        hits.sum() / max(predicted.sum(), 1),
        hits.sum() / max(true.sum(), 1),
        2 * hits.sum() / max(sizes.sum(), 1),
        np.where(sizes, 2 * hits / sizes.clip(1), 1).mean(),  # Nothing for nothing is right.
    )
    return {name: 100 * float(figure) for name, figure in zip(FIGURES, figures, strict=True)}
