"""What the NLI model is asked in distillation.

The choices have seeds of their own, so that a rerun finds its answers in the cache.
"""

import random
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from vidcap.corpus.clips import Clip
from vidcap.entailment.cident import Entailment
from vidcap.entailment.text import Pair, likeliest_first, normalise
from vidcap.files.formats import Format, damaged

_SAMPLES = Format("samples", 1)
HELD_OUT_SHARE = 0.2  # Of the recordings; a third of them for tuning, and the rest for checking.
HUMAN_SHARE = 0.25  # Of the pairs: a training caption, not a sample, is the hypothesis.
RANK_DECAY = 0.3  # The rate at which a reference's chance of being labelled falls with its rank.
# Labels are log-odds rounded to these steps, which makes them the same whatever was cached.
LEVELS = np.linspace(-8, 8, 65)
_CHUNK = 1024  # Pairs between saves of the cache.
Samples = Mapping[str, Sequence[str]]


def save_samples(path: Path, samples: Samples) -> None:
    """Store captions that a captioner sampled for its training videos."""
    _SAMPLES.write(path, {"samples": {id: list(captions) for id, captions in samples.items()}})


def load_samples(path: Path) -> dict[str, list[str]]:
    samples = _SAMPLES.read(path).get("samples")
    if not isinstance(samples, dict):
        raise damaged(path, "it holds no samples")
    return samples


@dataclass(frozen=True)
class Case:
    caption: str
    references: tuple[str, ...]


@dataclass(frozen=True)
class Labelled:
    pairs: list[Pair]
    references: list[tuple[str, ...]]  # Of each pair's video.
    odds: NDArray[np.float32]  # The NLI model's log-odds of entailment.


@dataclass(frozen=True)
class Judged:
    captions: list[str]
    references: list[tuple[str, ...]]
    verdicts: NDArray[np.bool_]  # The NLI model's.


def split_clips(clips: Sequence[Clip]) -> tuple[list[Clip], list[Clip], list[Clip]]:
    """Clips to learn from, to tune on and to check on. No recording is in two of them."""
    groups = sorted({clip.group for clip in clips})
    random.Random(0).shuffle(groups)
    third = max(round(len(groups) * HELD_OUT_SHARE / 3), 1)
    checked = max(round(len(groups) * HELD_OUT_SHARE) - third, 1)
    part = dict.fromkeys(groups, 0) | dict.fromkeys(groups[:third], 1)
    part |= dict.fromkeys(groups[third : third + checked], 2)
    learn, tune, check = ([clip for clip in clips if part[clip.group] == i] for i in range(3))
    return learn, tune, check


def sampled_cases(clips: Iterable[Clip], samples: Samples) -> list[Case]:
    """The clips' samples, shuffled. An empty one is left out: its verdict needs no classifier."""
    cases = [
        Case(caption, clip.captions)
        for clip in clips
        for caption in samples.get(clip.id, ())
        if normalise(caption)
    ]
    random.Random(0).shuffle(cases)
    return cases


def human_cases(clips: Iterable[Clip]) -> list[Case]:
    """Each training caption against the others of its clip, shuffled."""
    cases = [
        Case(caption, clip.captions[:index] + clip.captions[index + 1 :])
        for clip in clips
        for index, caption in enumerate(clip.captions)
    ]
    random.Random(0).shuffle(cases)
    return cases


def choose_pairs(cases: Sequence[Case], budget: int) -> dict[Pair, Case]:
    """Spread the budget over the cases, favouring the references that decide verdicts."""
    rng = random.Random(0)
    chosen: dict[Pair, Case] = {}
    while cases and len(chosen) < budget:
        unfinished = []
        for case in cases:
            pairs = likeliest_first(case.caption, case.references)
            if pairs := [pair for pair in pairs if pair not in chosen]:
                chosen[pairs[int(rng.expovariate(RANK_DECAY)) % len(pairs)]] = case
                unfinished.append(case)
            if len(chosen) == budget:
                break
        cases = unfinished
    return chosen


def training_pairs(clips: Sequence[Clip], samples: Samples, budget: int) -> dict[Pair, Case]:
    human = choose_pairs(human_cases(clips), int(budget * HUMAN_SHARE))
    return human | choose_pairs(sampled_cases(clips, samples), budget - len(human))


def label(chosen: Mapping[Pair, Case], exact: Entailment) -> Labelled:
    pairs = list(chosen)
    levels: list[int] = []
    with tqdm(desc="Labelling", total=len(pairs), unit="pair", disable=None) as progress:
        for start in range(0, len(pairs), _CHUNK):
            chunk = pairs[start : start + _CHUNK]
            levels += exact.levels(chunk, (LEVELS[1:] + LEVELS[:-1]) / 2).tolist()
            exact.save()
            progress.update(len(chunk))
    references = [case.references for case in chosen.values()]
    return Labelled(pairs, references, LEVELS[levels].astype(np.float32))


def judge(clips: Sequence[Clip], samples: Samples, count: int, exact: Entailment) -> Judged:
    """The exact verdicts on at most `count` of the clips' samples."""
    cases = sampled_cases(clips, samples)[:count]
    captions, references = [case.caption for case in cases], [case.references for case in cases]
    verdicts, step = np.zeros(len(cases), bool), _CHUNK // 8
    with tqdm(desc="Judging", total=len(cases), unit="caption", disable=None) as progress:
        for start in range(0, len(cases), step):
            rows = slice(start, start + step)
            verdicts[rows] = exact.entailed(captions[rows], references[rows], exact.settings.beta)
            exact.save()
            progress.update(len(captions[rows]))
    return Judged(captions, references, verdicts)
