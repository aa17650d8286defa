"""Split msrvtt800 anew for the studies in config/. The test split stays as it is.

Sixty validation clips are too few to choose a recipe on, so in `holdout` a third of train and val
becomes val. `clips16` and `clips70` are what a user might label: a few of the hold-out's clips.
`unseen` trains on the same 70, and is tested on the hold-out's val.
`taught` has 100 videos with no captions, and the test split.
"""

import csv
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from vidcap.corpus.clips import Clip
from vidcap.corpus.folds import fold
from vidcap.corpus.read import read_corpus

FOLDER = Path("resources/msrvtt800")
FEW_TRAINING, FEW_VALIDATION = (16, 70), 8
UNLABELLED = 100


def main() -> None:
    corpus = read_corpus([FOLDER / "videodatainfo.json"])
    clips, test = fold(corpus, 0, 3).clips, corpus.split("test")
    train = [replace(clip, split="train") for clip in clips if clip.split != "test"]
    val = [replace(clip, split="val") for clip in clips if clip.split == "test"]
    _write("holdout", [*train, *val, *test])
    for count in FEW_TRAINING:
        _write(f"clips{count}", [*train[:count], *val[:FEW_VALIDATION], *test])
    unseen = [replace(clip, split="test") for clip in val]
    _write("unseen", [*train[:70], *(replace(c, split="val") for c in train[70:78]), *unseen])
    _write("taught", test)
    (FOLDER / "taught").mkdir(exist_ok=True)
    for name in (f"{clip.id}.mp4" for clip in [*train[-UNLABELLED:], *test]):
        if not (link := FOLDER / "taught" / name).is_symlink():
            link.symlink_to(f"../videos/{name}")


def _write(name: str, clips: Iterable[Clip]) -> None:
    with (FOLDER / f"{name}.csv").open("w", newline="", encoding="utf-8") as file:
        table = csv.writer(file)
        table.writerow(["video", "caption", "split", "group"])
        for clip in clips:
            table.writerows([clip.id, caption, clip.split, clip.group] for caption in clip.captions)


if __name__ == "__main__":
    main()
