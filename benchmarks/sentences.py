"""What the check of `--style detailed` keeps and leaves out, on the sentences in sentences.yaml.

    python -m benchmarks.sentences VIDEOS

VIDEOS is msrvtt800's folder of them. From the tuning clips it prints the calibration that
captioning/pretrained.py holds. The held-out ones are judged by that which it holds now.
"""

import sys
from itertools import chain
from pathlib import Path

import numpy as np
import yaml

from benchmarks.confidence import BATCH, Verdicts, auroc, features_of
from vidcap.captioning.on_features import SystemDescriber
from vidcap.captioning.pretrained import Pretrained
from vidcap.systems.checked import Checked
from vidcap.systems.confidence import Calibration


def main(videos: str) -> None:
    reader = Pretrained.of(style="detailed").load("auto")
    assert isinstance(reader, SystemDescriber) and isinstance(reader.system, Checked)
    system = reader.system
    for part, clips in yaml.safe_load(Path(__file__).with_suffix(".yaml").read_bytes()).items():
        ids, found = list(clips), []
        for own in (ids[first : first + BATCH] for first in range(0, len(ids), BATCH)):
            batch = features_of(reader, [Path(videos, f"{id}.mp4") for id in own])
            found.append(system.signals(batch, [[text for _, text in clips[id]] for id in own]))
        signals = {name: np.concatenate([each[name] for each in found]) for name in found[0]}
        true = np.array([label for label, _ in chain(*clips.values())])
        owners = np.repeat(np.arange(len(ids)), [*map(len, clips.values())])
        if part == "tuning":
            print(Calibration.fit(signals, true.tolist(), "", "siglip"))
        chances = np.array(system.calibration.chances(signals))
        surest = np.array([chances[owners == each].max() for each in owners])
        print(part, len(true), "sentences")
        _report(chances, (chances >= system.least) | (chances == surest), true, owners)


def _report(chances: np.ndarray, kept: Verdicts, true: Verdicts, owners: np.ndarray) -> None:
    """With 95% bootstrap intervals over clips."""
    rows = [np.flatnonzero(owners == each) for each in np.unique(owners)]
    draws = [np.arange(len(rows)), *np.random.default_rng(0).choice(len(rows), (1000, len(rows)))]
    samples = [np.concatenate([rows[each] for each in draw]) for draw in draws]
    figures = {
        "False before": [1 - true[s].mean() for s in samples],
        "False after": [1 - true[s][kept[s]].mean() for s in samples],
        "True ones kept": [kept[s][true[s]].mean() for s in samples],
        "AUROC": [auroc(chances[s], true[s]) for s in samples],
    }
    for name, (value, *others) in figures.items():
        low, high = np.percentile(others, [2.5, 97.5])
        print(f"  {name}: {value:.2f} ({low:.2f} to {high:.2f})", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
