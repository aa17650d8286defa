"""The claim metrics: their agreement with people, true rewordings against lies, and their speed.

`python -m benchmarks.claims [FOLDER]` prints the first two. FOLDER holds factvc/ (Liu and Wan 2023)
and msvd/MSVD-Eval.json (Tong et al. 2024). `python -m benchmarks claims` times the scoring.
"""

import argparse
import json
import re
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import numpy as np
import torch
import yaml
from numpy.typing import NDArray
from scipy.stats import kendalltau

from benchmarks.measure import Row, real_data
from benchmarks.reward_data import samples, training_references
from vidcap.config.rewards import ClaimSettings, RewardSettings
from vidcap.entailment.support import WEIGHTS, NliJudge, Question, support
from vidcap.metrics.claims import judge_captions
from vidcap.metrics.scores import Array
from vidcap.rewards.build import build_reward
from vidcap.text.claims import split_claims

CACHE = Path("results/cache/entailment")
FOLDS, SAMPLES = 5, 1000
GRID = [
    (evidence, likeness, middle - 0.55 * likeness)
    for evidence, likeness, middle in product((0.2, 0.4, 0.65, 1), (4, 6, 8, 11), (0, 0.5, 1, 1.5))
]
TIMED_PARAGRAPHS, REWARDED_VIDEOS, SAMPLES_A_VIDEO = 30, 4, 8


@dataclass(frozen=True)
class Rated:
    name: str
    measure: str  # Pearson's "r" or Kendall's "tau", as is usual for the set.
    captions: Sequence[str]
    references: Sequence[Sequence[str]]
    ratings: Array
    videos: NDArray[np.intp]  # Numbered from 0.

    def agreement(self, scores: Array, rows: NDArray[np.intp]) -> float:
        if self.measure == "r":
            return float(np.corrcoef(scores[rows], self.ratings[rows])[0, 1])
        return float(kendalltau(scores[rows], self.ratings[rows]).statistic)

    def show(self, metric: str, scores: Array) -> None:
        """With a 95% bootstrap interval over videos."""
        own = [np.flatnonzero(self.videos == video) for video in np.unique(self.videos)]
        draws = np.random.default_rng(0).integers(len(own), size=(SAMPLES, len(own)))
        found = [self.agreement(scores, np.concatenate([own[i] for i in each])) for each in draws]
        values = self.agreement(scores, np.concatenate(own)), *np.percentile(found, [2.5, 97.5])
        print(self.name, metric, self.measure, *(f"{x:.3f}" for x in values), sep="\t", flush=True)


def factvc(path: Path) -> Rated:
    rows = [
        (_paragraph(rated["sentences"]), video["references"], rated["paragraph_score"], number)
        for number, video in enumerate(json.loads(path.read_bytes()).values())
        for rated in video["rated"].values()
    ]
    captions, references, ratings, videos = zip(*rows, strict=True)
    return Rated(path.stem, "r", captions, references, np.array(ratings, float), np.array(videos))


def msvd_eval(path: Path) -> Rated:
    clips = json.loads(path.read_bytes()).values()
    ratings = np.array([np.mean([rater[-1] for rater in clip["human_score"]]) for clip in clips])
    captions, references = [clip["candidate"] for clip in clips], [clip["ref"] for clip in clips]
    return Rated("msvd", "tau", captions, references, ratings, np.arange(len(clips)))


def _paragraph(sentences: Sequence[str]) -> str:
    """Without the brackets that mark its false words."""
    return " ".join(re.sub(r"[\[\]]", "", each).rstrip(" .") + "." for each in sentences)


def reweighted(judge: NliJudge, rated: Rated) -> Callable[[Sequence[float]], Array]:
    """Supported under any weights. It leaves out the claims of order, which have none."""
    claims = [
        (row, Question(text, tuple(rated.references[row])))
        for row, caption in enumerate(rated.captions)
        for text in {each.text.lower(): each.text for each in split_claims(caption).claims}.values()
    ]
    rows, questions = zip(*claims, strict=True)
    signals = np.array([(each.evidence, each.likeness) for each in judge.signals(questions)])
    judge.save()
    counts = np.bincount(rows, minlength=len(rated.captions)).clip(1)
    return lambda weights: np.asarray(
        np.bincount(rows, support(signals[:, 0], signals[:, 1], weights), len(counts)) / counts
    )


def print_cross_validation(judge: NliJudge, sets: Sequence[Rated]) -> None:
    """Each fold of videos is scored with the one set of weights that suits all the others best."""
    tried = []
    for rated in sets:
        scored = reweighted(judge, rated)
        rated.show("Supported without order", scored(WEIGHTS))
        tried.append((rated, list(map(scored, GRID))))
    held_out = [np.zeros(len(rated.captions)) for rated in sets]
    for fold in range(FOLDS):
        fits = [
            [rated.agreement(each, np.flatnonzero(rated.videos % FOLDS != fold)) for each in scores]
            for rated, scores in tried
        ]
        best = int(np.sum(fits, axis=0).argmax())
        for (rated, scores), own in zip(tried, held_out, strict=True):
            # Other weights give another scale, so the folds are pooled in standard units.
            is_held = rated.videos % FOLDS == fold
            seen = scores[best][~is_held]
            own[is_held] = (scores[best][is_held] - seen.mean()) / seen.std()
    for rated, own in zip(sets, held_out, strict=True):
        rated.show("The same, cross-validated", own)


def print_rewordings(judge: NliJudge) -> None:
    """How often a true rewording beats the reference with one error planted in it."""
    parts = yaml.safe_load(Path(__file__).with_name("rewordings.yaml").read_bytes())
    print("rewordings", "errors", "Supported", "ClaimF1", "ClaimF1 loses to", sep="\t")
    for part, cases in parts.items():
        wins, losses = [], []
        for case in cases:
            reference, errors = case["reference"], case["errors"]
            captions = [case["rewording"], *(reference.replace(*e, 1) for e in errors.values())]
            true, *false = judge_captions(judge, captions, [[reference]] * len(captions))
            wins += [(true.supported > each.supported, true.f1 > each.f1) for each in false]
            losses += [kind for kind, each in zip(errors, false, strict=True) if each.f1 >= true.f1]
        print(part, len(wins), *np.sum(wins, axis=0), " ".join(losses), sep="\t", flush=True)


def run() -> list[Row]:
    """From an empty cache, with the models loaded. The baseline is the speed that is aimed for."""
    if (folder := real_data()) is None:
        print("claims is left out: it needs the real data.")
        return []
    judge = NliJudge(ClaimSettings(), "cpu")
    judge_captions(judge, ["A dog runs."], [["A dog is running."]])
    threads = f"{torch.get_num_threads()} threads; {judge.signature}"

    def timed(name: str, count: int, work: Callable[[], object], aim: float, what: str) -> Row:
        start, cpu, pairs = time.perf_counter(), time.process_time(), judge.pairs_run
        work()
        each = (time.process_time() - cpu) / count, (judge.pairs_run - pairs) / count
        note = f"{what}; each takes {each[0]:.2f} s of CPU time and {each[1]:.1f} pairs; {threads}"
        return Row(name, count / (time.perf_counter() - start), aim, "captions/s", note=note)

    # Each paragraph is of another video, so that none shares work with another.
    sets = [factvc(path) for path in sorted((folder / "factvc").glob("*.json"))]
    cases = [
        (rated.captions[row], rated.references[row])
        for rated in sets
        for row in np.unique(rated.videos, return_index=True)[1][: TIMED_PARAGRAPHS // len(sets)]
    ]
    paragraphs, theirs = zip(*cases, strict=True)
    references, source = training_references()
    ids = [id for id in list(references)[:REWARDED_VIDEOS] for _ in range(SAMPLES_A_VIDEO)]
    reward = build_reward([RewardSettings(name="claims")], references, claims=judge)
    batch = ids, samples(references, ids, 0), [True] * len(ids)
    aim = "FactVC's paragraphs, against 1,000 in 20 minutes"
    return [
        timed(
            "claims", len(cases), lambda: judge_captions(judge, paragraphs, theirs), 1 / 1.2, aim
        ),
        timed(
            "claims_reward", len(ids), lambda: reward(*batch), 1, f"{source}, against 1 a second"
        ),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, nargs="?", default=real_data() or Path())
    parser.add_argument("--model", default=ClaimSettings().model, help="another NLI model")
    parser.add_argument("--quick", action="store_true", help="stop after the cross-validation")
    given = parser.parse_args()
    names = "factvc/activitynet.json", "factvc/youcook2.json", "msvd/MSVD-Eval.json"
    files = [given.folder / name for name in names]
    if absent := [file for file in files if not file.is_file()]:
        sys.exit(f"{absent[0]} does not exist. Give the folder that holds {', '.join(names)}.")
    sets = [*map(factvc, files[:2]), msvd_eval(files[2])]
    judge = NliJudge(ClaimSettings(model=given.model), "auto", CACHE)
    print_rewordings(judge)
    print("\nset", "metric", "measure", "value", "low", "high", sep="\t")
    print_cross_validation(judge, sets)
    for rated in [] if given.quick else sets:
        judged = judge_captions(judge, rated.captions, rated.references)
        judge.save()
        rated.show("Supported", np.array([each.supported for each in judged]))
        rated.show("Covered", np.array([each.covered for each in judged]))
        rated.show("ClaimF1", np.array([each.f1 for each in judged]))


if __name__ == "__main__":
    main()
