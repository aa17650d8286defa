"""How well each metric agrees with people's ratings of the 197 captions of MSVD-Eval.

Run it as `python -m benchmarks.agreement [MSVD-Eval.json]` (Tong et al. 2024, G-VEval).
"""

import json
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from scipy.stats import kendalltau

from benchmarks.measure import real_data
from vidcap.config.rewards import EntailmentSettings
from vidcap.entailment.cident import Entailment, cident, log_odds_of
from vidcap.entailment.text import normalise
from vidcap.metrics.coco import Scorer
from vidcap.metrics.scores import Array
from vidcap.metrics.totals import total

SETTINGS = EntailmentSettings(penalty=0.75)  # As in MSVD's table.
SAMPLES = 2000
LONG_WORDS = 20
GOOD_RATING = 4  # Of 5.
CASED_REFERENCES = 5


def entailment_odds(
    captions: Sequence[str], references: Sequence[Sequence[str]]
) -> tuple[Array, Array]:
    """Ent's log-odds; and the same for the caption as written, against its best references."""
    model, found = Entailment(SETTINGS, "auto").model, []
    precision = model.rough or "float32"
    for caption, theirs in zip(captions, references, strict=True):
        premises = sorted(set(map(normalise, theirs)))
        odds = model.log_odds([(each, normalise(caption)) for each in premises], precision)
        best = [(premises[index], caption) for index in np.argsort(odds)[-CASED_REFERENCES:]]
        found.append((odds.max(), model.log_odds(best, precision).max()))
    as_tokens, as_written = np.array(found, float).T
    return as_tokens, as_written


def print_correlations(metrics: Mapping[str, Array], ratings: Array) -> None:
    """Kendall's tau-b, and its gain on CIDEr-D's, with 95% bootstrap intervals over captions."""
    everyone = np.arange(len(ratings))
    draws = [everyone, *np.random.default_rng(0).choice(everyone, (SAMPLES, len(everyone)))]
    taus = {
        name: np.array([kendalltau(values[rows], ratings[rows]).statistic for rows in draws])
        for name, values in metrics.items()
    }
    print("metric", "tau", "low", "high", "gain", "gain_low", "gain_high", sep="\t")
    for name, tau in taus.items():
        rows = [(x[0], *np.percentile(x[1:], [2.5, 97.5])) for x in (tau, tau - taus["CIDEr-D"])]
        print(name, *(f"{value:z.2f}" for row in rows for value in row), sep="\t")


def print_thresholds(odds: Mapping[str, Array], ratings: Array, long: Array) -> None:
    """The percentage entailed among the captions that people rated well, and among the others."""
    print("captions", "text", "beta", "good", "entailed", "others", "entailed", sep="\t")
    for length, rows in {"short": long == 0, "long": long == 1}.items():
        kinds = [rows & (ratings >= GOOD_RATING), rows & (ratings < GOOD_RATING)]
        for text, values in odds.items():
            for beta in (0.05, SETTINGS.beta, 0.8):
                entailed = values >= log_odds_of(beta)
                cells = [f"{kind.sum()}\t{100 * entailed[kind].mean():.0f}" for kind in kinds]
                print(length, text, beta, *cells, sep="\t")


def main(path: Path) -> None:
    clips = dict(sorted(json.loads(path.read_bytes()).items()))
    captions = {id: clip["candidate"] for id, clip in clips.items()}
    references = {id: clip["ref"] for id, clip in clips.items()}
    raters = np.array([[rater[-1] for rater in clip["human_score"]] for clip in clips.values()])
    (scores,) = Scorer(references).score([captions])
    metrics = {name: total(name, rows, 1) for name, rows in scores.statistics.items()}
    odds, cased = entailment_odds(list(captions.values()), list(references.values()))
    entailed = odds >= log_odds_of(SETTINGS.beta)
    for penalty in (EntailmentSettings().penalty, SETTINGS.penalty):
        metrics[f"CIDEnt, penalty {penalty}"] = cident(metrics["CIDEr-D"], entailed, 100 * penalty)
    metrics |= {"Entailment probability": odds, "The same, as written": cased}
    print_correlations(metrics, raters.mean(axis=1))
    print(f"Between the two raters, tau is {kendalltau(*raters.T).statistic:.2f}.\n")
    long = np.array([len(caption.split()) > LONG_WORDS for caption in captions.values()], float)
    print_thresholds({"tokens": odds, "as written": cased}, raters.mean(axis=1), long)


if __name__ == "__main__":
    file = Path(sys.argv[1]) if sys.argv[1:] else (real_data() or Path()) / "msvd/MSVD-Eval.json"
    if not file.is_file():
        sys.exit(f"{file} does not exist. Give the path of MSVD-Eval.json.")
    main(file)
