"""For the report: a sample of a split's videos, with all that the page shows about each."""

import logging
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from vidcap.corpus.clips import Clip, load_clips
from vidcap.entities.scores import EntityScores
from vidcap.files.digests import digest
from vidcap.metrics.captions import load_captions
from vidcap.metrics.scores import Scores, SplitScores
from vidcap.report.page import data_url
from vidcap.systems.split import Details, load_details
from vidcap.text.claims import Span
from vidcap.video.reader import duration
from vidcap.video.sampling import choose
from vidcap.video.source import BadVideoError, Source
from vidcap.video.thumbnails import thumbnails

logger = logging.getLogger(__name__)

FRAMES = 8
FRAME_HEIGHT = 96
ENTITIES = 8

Video = dict[str, Any]  # As templates/gallery.js reads it.


@dataclass(frozen=True)
class GalleryInputs:
    """The files of one split."""

    split: str
    clips: Path
    captions: Mapping[str, Path]  # By system.
    details: Mapping[str, Path] = field(default_factory=dict)  # By system; baselines have none.
    entities: Path | None = None  # One tagger's scores.
    videos: Mapping[str, Source] = field(default_factory=dict)  # By id; none for imported features.
    size: int = 200  # The most videos shown. Their frames are most of the page's weight.


def gallery(
    inputs: GalleryInputs, scored: SplitScores | None, hues: Mapping[str, float]
) -> dict[str, object]:
    captions = {name: load_captions(path) for name, path in inputs.captions.items()}
    clips = [c for c in load_clips(inputs.clips) if any(c.id in own for own in captions.values())]
    sample = sorted(clips, key=lambda clip: digest(clip.id))[: inputs.size]
    sample.sort(key=lambda clip: _natural(clip.id))
    ids = {clip.id for clip in sample}
    details = {
        name: {id: each for id, each in load_details(path).items() if id in ids}
        for name, path in inputs.details.items()
    }
    tagged = EntityScores(inputs.entities) if inputs.entities else None
    videos = [
        _video(clip, tagged)
        | _frames(
            inputs.videos.get(clip.id), [d[clip.id] for d in details.values() if clip.id in d]
        )
        for clip in tqdm(sample, "Gallery", unit="video", disable=None)
    ]
    for name, own in captions.items():
        scores = scored.systems[name].ensemble if scored and name in scored.systems else Scores()
        _add_captions(videos, own, scores, details.get(name, {}))

    shown = [caption for video in videos for caption in video["captions"] if caption]
    return {
        "split": inputs.split,
        "total": len(clips),
        "systems": list(captions),
        "hues": [hues[name] for name in captions],
        "scored": any(caption["cider"] is not None for caption in shown),
        "judged": any(caption["entailed"] is not None for caption in shown),
        "attends": any(weights for caption in shown for _, weights, _ in caption["words"] or ()),
        "doubts": any(doubt for caption in shown for _, _, doubt in caption["words"] or ()),
        "videos": videos,
    }


def _video(clip: Clip, tagged: EntityScores | None) -> Video:
    entities = []
    if tagged is not None and clip.id in tagged:
        scores = tagged.read(clip.id)
        best = (-scores).argsort(kind="stable")[:ENTITIES]
        entities = [(tagged.entities[index], round(float(scores[index]), 2)) for index in best]
    return {"id": clip.id, "references": clip.captions, "entities": entities, "captions": []}


def _frames(source: Source | None, details: Sequence[Details]) -> Video:
    """Pictures and their times. With no pictures, times alone still show where attention fell."""
    problem = None
    if source is not None:
        try:
            return _stills(source)
        except BadVideoError as error:
            logger.warning("%s has no frames in the report: %s.", source.path, error.cause)
            problem = f"No frames: {error.cause}."
    rows = max((each.times or [] for each in details), key=len, default=[])
    times = tuple(rows[index] for index in choose(len(rows), FRAMES, "even"))
    return {"times": times, "frames": [], "problem": problem}


def _stills(source: Source) -> Video:
    length = (source.end or duration(source.path)) - (source.start or 0)
    times = [round((part + 0.5) * length / FRAMES, 3) for part in range(FRAMES)]
    pictures = thumbnails(source, times, FRAME_HEIGHT)
    return {"times": times, "frames": [data_url("image/jpeg", picture) for picture in pictures]}


def _add_captions(
    videos: Sequence[Video],
    captions: Mapping[str, str],
    scores: Scores,
    details: Mapping[str, Details],
) -> None:
    cider = {id: round(value, 1) for id, value in scores.cider.items()}
    entailed = dict(zip(scores.ids, scores.entailed, strict=True)) if scores.entailed else {}
    for video in videos:
        id, caption = video["id"], None
        if id in captions:
            text = captions[id]
            words = word_attention(text, details[id], video["times"]) if id in details else None
            doubtful = scores.doubtful(id) if id in scores.ids else []
            marks = {"cider": cider.get(id), "entailed": entailed.get(id)}
            caption = {"text": text, "words": _marked(text, words, doubtful), **marks}
        video["captions"].append(caption)


def _marked(
    caption: str, attended: Sequence[tuple[str, list[int]]] | None, doubtful: Sequence[Span]
) -> list[tuple[str, list[int] | None, bool]] | None:
    """Each word, its attention, and whether the references leave it in doubt."""
    places = list(re.finditer(r"\S+", caption))
    words, doubts = [each[0] for each in places], []
    for place in places:
        doubts.append(any(start < place.end() and place.start() < end for start, end in doubtful))
    if attended and [word for word, _ in attended] == words:
        return [(*each, doubt) for each, doubt in zip(attended, doubts, strict=True)]
    if any(doubts):  # They matter more than attention on tokens that don't spell the words.
        return [(word, None, doubt) for word, doubt in zip(words, doubts, strict=True)]
    return [(*each, False) for each in attended] if attended else None


def _natural(id: str) -> list[str]:
    """Puts video9 before video10."""
    return [part.zfill(20) if part.isdecimal() else part for part in re.split(r"(\d+)", id)]


def word_attention(
    caption: str, details: Details, frame_times: Sequence[float]
) -> list[tuple[str, list[int]]] | None:
    """Each word, with the percent of its attention that fell on the rows nearest to each frame."""
    if not (details.attention and details.times and frame_times):
        return None
    distances = np.abs(np.subtract.outer(details.times, frame_times))  # (rows, frames)
    nearest = np.eye(len(frame_times))[distances.argmin(axis=1)]  # (rows, frames)
    weights = np.array(details.attention) @ nearest  # (tokens, frames)
    return [
        (word, np.rint(100 * weights[tokens].mean(axis=0)).astype(int).tolist())
        for word, tokens in _words(caption, details.words)
    ]


def _words(caption: str, tokens: Sequence[str]) -> list[tuple[str, list[int]]]:
    """The caption's words with the tokens that spell them: BPE and Moses give several to a word."""
    spelt = [token.strip() for token in tokens]
    if "".join(spelt) != "".join(caption.split()):  # Detokenising changed some character.
        return [(token, [index]) for index, token in enumerate(spelt)]
    owners = (index for index, token in enumerate(spelt) for _ in token)
    return [(word, sorted({next(owners) for _ in word})) for word in caption.split()]
