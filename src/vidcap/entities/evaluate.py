"""The tagger's table: its precision, recall and F1, beside a baseline that ignores the video."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from vidcap.entities.labels import FIGURES, Labels, f1_scores, load_entity_vocabulary
from vidcap.entities.scores import EntityScores
from vidcap.errors import VidcapError
from vidcap.files.formats import write_tsv

COLUMNS = ("system", "split", "seed", "videos", *FIGURES)


def write_tagger_table(
    scores: Mapping[str, Mapping[int, Path]],
    mined: Mapping[str, Path],
    mined_train: Path,
    vocabulary: Path,
    threshold: float,
    output: Path,
) -> None:
    """`scores` has a file for each split and seed, and `mined` one for each of those splits."""
    rows = [
        row
        for split, files in scores.items()
        for row in tagger_rows(split, files, mined[split], mined_train, vocabulary, threshold)
    ]
    write_tsv(output, COLUMNS, rows)


def tagger_rows(
    split: str,
    scores: Mapping[int, Path],
    mined: Path,
    mined_train: Path,
    vocabulary: Path,
    threshold: float,
) -> list[dict[str, object]]:
    """The baseline's row and each seed's, on the same videos. No captions, no rows."""
    entities = tuple(load_entity_vocabulary(vocabulary))
    labels = Labels(mined, entities)
    files = {seed: EntityScores(path) for seed, path in sorted(scores.items())}
    for file in files.values():
        if file.entities != entities:
            raise VidcapError(f"{file.path} is not for {vocabulary}. Delete it and rerun.")
    videos = [video for video in labels.positions if all(video in file for file in files.values())]
    if not videos:
        return []

    def row(system: str, seed: int | None, figures: Mapping[str, float]) -> dict[str, object]:
        rounded = {name: round(figure, 2) for name, figure in figures.items()}
        return {"system": system, "split": split, "seed": seed, "videos": len(videos), **rounded}

    constant = commonest_entities(Labels(mined_train, entities))
    rows = [row("commonest", None, f1_scores(((video, constant) for video in videos), labels))]
    for seed, file in files.items():
        chosen = ((video, file.read(video) >= threshold) for video in videos)
        rows.append(row("tagger", seed, f1_scores(chosen, labels)))
    return rows


def commonest_entities(train: Labels) -> NDArray[np.bool_]:
    """The one set of entities with the best micro F1 on the training split: its k commonest."""
    counts = np.zeros(train.size, np.int64)  # (C,)
    for positions in train.positions.values():
        counts[positions] += 1
    ranked = np.argsort(-counts, kind="stable")
    k = np.arange(1, train.size + 1)
    f1 = 2 * counts[ranked].cumsum() / (k * len(train.positions) + counts.sum())
    return np.isin(np.arange(train.size), ranked[: f1.argmax() + 1])  # (C,)
