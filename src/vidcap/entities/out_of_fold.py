"""Scores for the training videos, from taggers that never saw them.

A tagger is overconfident on its own training videos, so a captioner that learns from those scores
trusts them more than it should on new ones.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from vidcap.config.entities import TaggerSettings
from vidcap.entities.labels import Mined
from vidcap.entities.scores import write_scores
from vidcap.entities.tagger import load_tagger, tag
from vidcap.entities.training import train_tagger
from vidcap.errors import VidcapError
from vidcap.features.file import JoinedFeatures
from vidcap.files.atomic import remove
from vidcap.files.digests import digest
from vidcap.loop.run import Run


def tag_out_of_fold(
    train_features: Sequence[Path],
    val_features: Sequence[Path],
    mined_train: Path,
    mined_val: Path,
    vocabulary: Path,
    settings: TaggerSettings,
    run: Run,
    output: Path,
) -> None:
    """Train `settings.folds` taggers, and let each score the videos that it was not given.

    They live in `run.folder`/folds until `output` is written, so a rerun goes on where it stopped.
    """
    features, groups = JoinedFeatures(train_features), Mined.load(mined_train).groups
    groups = {video: groups.get(video, video) for video in features.ids}
    recordings = len(set(groups.values()))
    if settings.folds > recordings:
        raise VidcapError(
            f"{mined_train}: the tagger's folds setting is {settings.folds}. Out-of-fold scores "
            f"need at least 2 folds, and at most one for each of the {recordings} recordings."
        )
    folds = split_groups(groups, settings.folds, run.seed)
    work = run.folder / "folds" / digest([run.key, run.seed, settings.model_dump(mode="json")])
    data = train_features, val_features, mined_train, mined_val, vocabulary
    taggers = []
    for index, videos in enumerate(folds):
        fold = replace(run, folder=work / str(index))
        if not fold.weights.exists():  # The last file that training writes.
            train_tagger(*data, settings, fold, held_out=set(videos))
        taggers.append(load_tagger(fold.folder, run.device))
    scored = (tag(tagger, features, videos) for tagger, videos in zip(taggers, folds, strict=True))
    write_scores(output, taggers[0].entities, (item for items in scored for item in items))
    remove(work.parent)


def split_groups(groups: Mapping[str, str], folds: int, seed: int) -> list[list[str]]:
    """Deal videos into folds of about one size, never parting a group."""
    members: dict[str, list[str]] = {}
    for video, group in sorted(groups.items()):
        members.setdefault(group, []).append(video)
    shuffled = list(members.values())
    np.random.default_rng(seed).shuffle(shuffled)
    dealt: list[list[str]] = [[] for _ in range(folds)]
    for videos in sorted(shuffled, key=len, reverse=True):
        min(dealt, key=len).extend(videos)
    return dealt
