"""Whether captions of droid750 name the action, and whether a tuned model sees time's direction.

Run it in a project that has the tables of config/frames.yaml. Every clip is judged by the fold
that never saw it. The taggers' verbs are MSR-VTT's.
"""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path

import numpy as np
import torch
from scipy.stats import binomtest

from vidcap.config.entities import TaggerSettings
from vidcap.corpus.clips import load_clips, references
from vidcap.entities.labels import Labels, f1_scores
from vidcap.entities.mining import HantaMiner, caption_entities
from vidcap.entities.scores import EntityScores
from vidcap.features.file import FeatureFile
from vidcap.metrics.scores import SplitScores
from vidcap.metrics.significance import compare
from vidcap.models.trained import load_model
from vidcap.systems.ensemble import Ensemble, Member
from vidcap.systems.system import ClipFeatures
from vidcap.text.tokenize import ptb_tokens

DATASET = Path("results/droid750")
ONE_WAY = {"open", "close", "fold", "unfold"}
_SYNONYMS = {"place": "put", "slide": "move"}


def verb(order: str) -> str:
    """Its first word. But collectors have their own words for putting and removing."""
    first, *rest = ptb_tokens(order) or [""]
    if first in ("pick", "take", "get"):
        return "remove" if {"from", "out", "off"} & {*rest} else "put"
    return _SYNONYMS.get(first, first)


def forward_leads(system: str, fold: Path) -> Iterator[float]:
    """The log-probability of each one-way clip's reference, less the same for its reverse."""
    model = load_model(fold / "models" / system / "seed1", torch.device("cpu"))
    features = FeatureFile(fold / "features" / system / "test.h5")
    ensemble = Ensemble([Member(system, model, [system])])
    for id, (order, *_) in references(load_clips(fold / "corpus/test.json")).items():
        if verb(order) in ONE_WAY:
            rows, times = features.read(id), features.times(id)
            clip = ClipFeatures(id, {system: (rows, times)})
            both = [clip, replace(clip, sets={system: (rows[::-1].copy(), times)})]
            forward, backward = ensemble.fluency(ensemble.encode(both), [[order]] * 2)
            yield forward - backward


def tagged_verbs(dataset: Path) -> float:
    """The tagger's F1 on val, for the entities that training captions say someone is doing."""
    captions = chain(*references(load_clips(dataset / "corpus/train.json")).values())
    doing = {found[0] for each in captions if (found := re.search(r"\bis \w+ing\b", each))}
    verbs = set().union(*caption_entities(doing, HantaMiner()).values()) - {"be"}
    scores = EntityScores(dataset / "taggers/seed1/scores/val.h5")
    known = tuple(each for each in scores.entities if each in verbs)
    labels = Labels(dataset / "entities/mined/val.json", known)
    columns, least = np.isin(scores.entities, known), TaggerSettings().threshold
    chosen = ((video, scores.read(video)[columns] >= least) for video in labels.positions)
    return f1_scores(chosen, labels)["F1"]


def main() -> None:
    folds = sorted(DATASET.glob("fold*"))
    orders = {c.id: c.captions[0] for f in folds for c in load_clips(f / "corpus/test.json")}
    ((commonest, count),) = Counter(map(verb, orders.values())).most_common(1)
    print(f'"{commonest}" is right for {count / len(orders):.1%} of {len(orders)} clips.')
    systems = SplitScores.load(DATASET / "scores/cv.json").systems
    for name, system in systems.items():
        scores = system.ensemble
        said = zip(scores.ids, scores.captions, strict=True)
        right = np.mean([verb(caption) == verb(orders[id]) for id, caption in said])
        cells = [name, f"right verbs {right:.1%}"]
        gains = compare(scores, systems["constant"].ensemble)
        for metric in ("CIDEr-D", "ClaimF1"):
            gain = gains[metric]
            cells.append(
                f"{metric} {scores.totals[metric]:.1f}, {gain.difference:+.1f} on constant "
                f"({gain.low:.1f} to {gain.high:.1f}, p {gain.p:.3f})"
            )
        if (folds[0] / "features" / name).exists():  # A tuned model, named as its frames are.
            leads = np.array([lead for fold in folds for lead in forward_leads(name, fold)])
            test = binomtest(int((leads > 0).sum()), len(leads))
            low, high = test.proportion_ci()
            cells.append(f"forwards is likelier for {test.k} of {test.n} ({low:.0%} to {high:.0%})")
        print(*cells, sep="\t", flush=True)
    for dataset in sorted(DATASET.parent.glob("by_*")):
        print(f"{dataset.name}: the tagger's F1 on verbs is {tagged_verbs(dataset):.1f}")


if __name__ == "__main__":
    main()
