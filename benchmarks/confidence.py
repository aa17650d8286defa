"""How well a captioner's confidence tells the captions that a reference entails from the rest.

Run these in a project. A bundle reads the split's stored features and captions. `pretrained` reads
the first COUNT videos, and prints the calibration that captioning/pretrained.py holds. What was
calibrated on the split is judged out of fold. Records are judged as they stand.

    python -m benchmarks.confidence results/DATASET/bundles/SYSTEM results/DATASET test
    python -m benchmarks.confidence pretrained results/DATASET val VIDEOS COUNT
    python -m benchmarks.confidence RECORDS results/DATASET test
"""

import json
import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy.stats import mannwhitneyu

from vidcap.captioning.describer import Clip
from vidcap.captioning.names import named
from vidcap.captioning.on_features import SystemDescriber
from vidcap.captioning.pretrained import Pretrained
from vidcap.config.rewards import EntailmentSettings
from vidcap.config.training import DecodingSettings
from vidcap.corpus.clips import load_clips, references
from vidcap.entailment.cident import Entailment
from vidcap.library.index import record_lines
from vidcap.metrics.captions import load_captions
from vidcap.systems.checked import Checked
from vidcap.systems.confidence import Calibrated, Calibration
from vidcap.systems.split import split_batches
from vidcap.systems.system import ClipFeatures, Signals
from vidcap.text.tokenize import ptb_tokens
from vidcap.video.source import Frames

Floats = NDArray[np.float64]
Verdicts = NDArray[np.bool_]
NLI = EntailmentSettings()
BATCH, BINS, FOLDS = 4, 5, 10


def main(captioner: str, dataset: str, split: str, videos: str = "", count: str = "0") -> None:
    truths = references(load_clips(Path(dataset, "corpus", f"{split}.json")))
    judge = Entailment(NLI, "auto", Path(dataset).parent / "cache" / "entailment")
    if Path(captioner).is_file():
        records = (json.loads(line) for line in record_lines(Path(captioner)))
        said = {id: r for r in records if (id := Path(r["path"]).stem) in truths and r["caption"]}
        texts = [each["caption"] for each in said.values()]
        entailed = judge.entailed(texts, [truths[id] for id in said], NLI.beta)
        brevity = -np.array([len(ptb_tokens(text)) for text in texts], float)
        _report(np.array([r["confidence"] for r in said.values()]), {"brevity": brevity}, entailed)
        return
    given = named(captioner)
    reader = given.load("auto")
    assert isinstance(reader, SystemDescriber)
    sets, system, decoding = reader.sets, reader.system, reader.decoding
    if not isinstance(system, Calibrated | Checked):
        sys.exit(f"{captioner} has no calibration. Build it again.")
    batches: Iterable[tuple[Sequence[str], list[ClipFeatures]]]
    stored: dict[str, str] = {}
    if videos:
        ids = list(truths)[: int(count)]
        groups = (ids[first : first + BATCH] for first in range(0, len(ids), BATCH))
        batches = (
            (own, features_of(reader, [Path(videos, f"{id}.mp4") for id in own])) for own in groups
        )
    else:
        files = {name: Path(dataset, "features", name, f"{split}.h5") for name in sets}
        stored = load_captions(Path(dataset, "captions", Path(captioner).name, f"{split}.json"))
        batches = split_batches(list(sets), files, 40)

    owners, captions, rows = zip(*_described(system, decoding, batches, stored), strict=True)
    signals = {name: np.array([row[name] for row in rows]) for name in rows[0]}
    entailed = judge.entailed(captions, [truths[id] for id in owners], NLI.beta)
    if isinstance(given, Pretrained) or split == "val":
        chances = _out_of_fold(signals, entailed)
        system.calibration = Calibration.fit(signals, entailed.tolist(), "", "siglip")
        print(system.calibration)
    else:
        chances = np.array(system.calibration.chances(signals))
    _report(chances, signals, entailed)

    noise = np.random.default_rng(0).integers(0, 256, (12, 224, 298, 3), np.uint8)
    (found,) = system.describe(features_of(reader, [Frames(noise)]), decoding)
    below = np.mean(chances > (found.confidence or 0))
    print(f"noise: {found.confidence:.3f}, below {below:.0%} of the clips: {found.caption}")


def features_of(reader: SystemDescriber, videos: Iterable[Path | Frames]) -> list[ClipFeatures]:
    found = reader.features([Clip(video) for video in videos])
    return [each for each in found if isinstance(each, ClipFeatures)]


def _described(
    system: Calibrated | Checked,
    decoding: DecodingSettings,
    batches: Iterable[tuple[Sequence[str], list[ClipFeatures]]],
    stored: dict[str, str],
) -> Iterator[tuple[str, str, dict[str, float]]]:
    for ids, batch in batches:
        if stored:
            captions = [stored[id] for id in ids]
        else:
            captions = [each.caption for each in system.system.describe(batch, decoding)]
        signals = system.signals(batch, [[each] for each in captions])
        for row, (id, caption) in enumerate(zip(ids, captions, strict=True)):
            own = {name: float(values[row]) for name, values in signals.items()}
            print(id, caption, own, sep="\t", file=sys.stderr, flush=True)
            yield id, caption, own


def _out_of_fold(signals: Signals, entailed: Verdicts) -> Floats:
    chances, folds = np.zeros(len(entailed)), np.arange(len(entailed)) % FOLDS
    for held in (folds == fold for fold in range(FOLDS)):
        rest = {name: values[~held] for name, values in signals.items()}
        fitted = Calibration.fit(rest, entailed[~held].tolist(), "", None)
        chances[held] = np.array(fitted.chances(signals))[held]
    return chances


def auroc(values: Floats, entailed: Verdicts) -> float:
    wins = mannwhitneyu(values[entailed], values[~entailed]).statistic
    return float(wins / entailed.sum() / (~entailed).sum())


def _report(chances: Floats, signals: Signals, entailed: Verdicts) -> None:
    draws = np.random.default_rng(0).choice(len(chances), (1000, len(chances)))
    low, high = np.nanpercentile([auroc(chances[r], entailed[r]) for r in draws], [2.5, 97.5])
    order = np.argsort(-chances)
    gaps = [abs((chances - entailed)[rows].mean()) for rows in np.array_split(order, BINS)]
    print(f"{len(chances)} clips, {entailed.mean():.0%} entailed")
    print(f"AUROC {auroc(chances, entailed):.2f} ({low:.2f} to {high:.2f})")
    print(f"Entailed in the most confident half: {entailed[order[: len(order) // 2]].mean():.0%}")
    print(f"Calibration error, in {BINS} bins of equal size: {np.mean(gaps):.2f}")
    for name, each in signals.items():
        leads = [auroc(chances[r], entailed[r]) - auroc(each[r], entailed[r]) for r in draws]
        low, high = np.nanpercentile(leads, [2.5, 97.5])
        print(f"{name} alone: {auroc(each, entailed):.2f}; the lead is {low:.2f} to {high:.2f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
