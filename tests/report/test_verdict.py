import re

import numpy as np
import pytest

from tests.report.examples import scores, system
from vidcap.metrics.scores import SplitScores
from vidcap.report.verdict import verdict

MARGIN = 1.96 * 20 * (2 / 200) ** 0.5  # Two independent noises of deviation 20, over 200 videos.


def lead(sentence):
    name, *figures = re.search(
        r"leads (\w+) by (\S+) \(95% interval (\S+) to (\S+)\)", sentence
    ).groups()
    return name, tuple(map(float, figures))


def split(videos=200, captions=None, seed=0, **means):
    """Each system's CIDEr-D is exactly its mean, with noise of its own over the videos."""
    rng, systems = np.random.default_rng(seed), {}
    for name, mean in means.items():
        noise = rng.normal(0, 0.2, videos)
        own = (captions or {}).get(name)
        systems[name] = system(scores(mean / 100 + noise - noise.mean(), captions=own))
    return SplitScores(systems, videos, "made up")


def test_a_clear_winner_is_named_with_its_lead():
    first, baselines, collapse = verdict({"test": split(nearest=20, xe=21, rl=50)}, 500)
    assert first.startswith("rl beats every other system, with a CIDEr-D of 50.0 on 200 test")
    assert lead(first) == ("xe", pytest.approx((29, 29 - MARGIN, 29 + MARGIN), abs=0.6))
    assert baselines == "Clearly above the baseline (nearest): rl. Not shown to be: xe."
    assert collapse == "No system's captions have collapsed onto a few."


def test_a_lead_within_the_noise_names_no_winner():
    first, baselines, _ = verdict({"test": split(constant=5, nearest=49, xe=50, rl=51)}, 500)
    assert first.startswith("No winner can be named. rl has the highest")
    assert "cannot be told from xe and nearest." in first
    assert lead(first) == ("xe", pytest.approx((1, 1 - MARGIN, 1 + MARGIN), abs=0.6))
    assert baselines == "No system is shown to beat the baselines (nearest and constant)."


@pytest.mark.parametrize(
    ("clips", "videos", "why"), [(30, 200, "With 30 training clips"), (500, 8, "8 videos are too")]
)
def test_too_little_data_names_no_winner_however_wide_the_gap(clips, videos, why):
    first = verdict({"test": split(videos, xe=10, rl=90)}, clips)[0]
    assert first.startswith("No winner can be named.")
    assert why in first


def test_equal_systems_seldom_get_a_winner():
    rng = np.random.default_rng(0)
    draws = ({n: system(scores(rng.random(40))) for n in "abcd"} for _ in range(60))
    firsts = [verdict({"test": SplitScores(systems, 40, "")})[0] for systems in draws]
    assert sum("beats" in first for first in firsts) <= 3


def test_the_bundle_is_chosen_on_validation_among_rows_that_have_one():
    splits = {"val": split(xe=50, rl=30, theirs=70), "test": split(xe=30, rl=50, theirs=10)}
    first, second, *_ = verdict(splits, 500, outside={"theirs"})
    assert second.startswith("rl beats")
    assert first == "The bundle to take is xe, chosen on 200 validation videos alone."
    assert "bundle" not in " ".join(verdict({"test": splits["test"]}))
    assert verdict({"val": split(xe=50, rl=49)})[0].endswith("cannot be told from rl.")


def test_both_kinds_of_collapse_are_named():
    captions = {
        "constant": ["a"] * 200,
        "few": [str(n % 20) for n in range(200)],
        "one": [str(max(n, 99)) for n in range(200)],
    }
    assert verdict({"test": split(200, captions, constant=1, few=3, one=2, xe=9)})[-1] == (
        "Captions have collapsed onto a few in few (20 distinct, the commonest on 5% of videos) "
        "and one (101 distinct, the commonest on 50% of videos)."
    )
