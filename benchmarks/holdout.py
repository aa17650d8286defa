"""Split msrvtt800 anew for config/holdout.yaml: a third of its train and val becomes val.

Sixty validation clips are too few to choose a recipe on. The test split stays as it is.
"""

import csv
from dataclasses import replace
from pathlib import Path

from vidcap.corpus.folds import fold
from vidcap.corpus.read import read_corpus

FOLDER = Path("resources/msrvtt800")


def main() -> None:
    corpus = read_corpus([FOLDER / "videodatainfo.json"])
    clips = [
        replace(clip, split="val" if clip.split == "test" else "train")
        for clip in fold(corpus, 0, 3).clips
    ]
    with (FOLDER / "holdout.csv").open("w", newline="", encoding="utf-8") as file:
        table = csv.writer(file)
        table.writerow(["video", "caption", "split", "group"])
        for clip in (*clips, *corpus.split("test")):
            table.writerows([clip.id, caption, clip.split, clip.group] for caption in clip.captions)


if __name__ == "__main__":
    main()
