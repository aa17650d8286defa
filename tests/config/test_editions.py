from itertools import pairwise
from pathlib import Path

import pytest
import yaml

from vidcap.config.merge import merge
from vidcap.config.read import read_config
from vidcap.config.recipes import Size
from vidcap.config.schema import parse_config
from vidcap.errors import VidcapError

FOLDER = Path(__file__).parents[2] / "config"
DEFAULTS = read_config(FOLDER / "config.yaml")
BUILT_IN = ("demo", "msrvtt", "msvd", "vatex", "msrvtt800", "droid750")

# An edition that changes one of each kind of thing, whatever today's does.
_SECOND = """
renamed: {best: lstm_consensus}
every_dataset: {shards: 9}
every_system: {rl: {epochs: 7}}
features: {dinov2: {frames: 2}}
systems: {best: {extends: newer, decoding: {beam: 2}}}
"""
CHANGED = merge(DEFAULTS, {"systems": {"newer": {"captioner": "transformer"}}}) | {
    "editions": {2: yaml.safe_load(_SECOND)}
}


def config(text="{}", begun=None, defaults=CHANGED):
    return parse_config(defaults, yaml.safe_load(text), begun)


def test_an_edition_changes_only_the_datasets_that_have_it():
    both = config("datasets: {old: {annotations: a}, new: {annotations: a, edition: 2}}")
    old, new = (both.experiment(name, Size(600, 12_000)) for name in ("old", "new"))
    assert (old.dataset.edition, old.dataset.shards, new.dataset.shards) == (1, 4, 9)
    assert (old.features["dinov2"].frames, new.features["dinov2"].frames) == (4, 2)
    assert (old.systems["cider_rl"].rl.epochs, new.systems["cider_rl"].rl.epochs) == (3, 7)
    assert new.systems["xe"].rl is None
    assert old.systems["best"].captioner.name == "lstm_attention"
    assert (new.systems["best"].captioner.name, new.systems["best"].consensus) == (
        "transformer",
        None,
    )


def test_what_the_user_writes_wins_and_the_papers_systems_stay():
    own = config("{systems: {best: {decoding: {beam: 3}}}, features: {dinov2: {frames: 5}}}")
    msrvtt, demo = own.experiment("msrvtt"), own.experiment("demo")
    assert (demo.systems["best"].decoding.beam, demo.features["dinov2"].frames) == (3, 5)
    assert (msrvtt.dataset.shards, msrvtt.systems["cider_rl"].rl.epochs) == (32, 50)


@pytest.mark.parametrize("name", BUILT_IN)
def test_lstm_consensus_is_the_first_editions_best(name):
    first = config(begun={name: 1}, defaults=DEFAULTS).experiment(name)
    second = config(defaults=DEFAULTS).experiment(name)
    assert (first.dataset.edition, second.dataset.edition) == (1, 2)
    assert first.model("lstm_consensus").name == "best"
    assert first.systems["best"] == first.systems["lstm_consensus"]
    assert first.systems["best"].consensus == second.systems["lstm_consensus"].consensus
    assert first.systems["best"].captioner == second.systems["lstm_consensus"].captioner


def test_a_built_in_dataset_with_results_moves_on_only_when_told():
    told = config("datasets: {demo: {edition: 2}}", {"demo": 1, "msvd": 1})
    editions = [told.experiment(name).dataset.edition for name in ("demo", "msvd", "vatex")]
    assert editions == [2, 1, 2]


def test_settings_that_fit_only_the_first_edition_keep_built_in_datasets_on_it():
    tuned = "systems: {best: {captioner: {projection: 64}}}"
    assert config(tuned).experiment("demo").systems["best"].captioner.projection == 64
    with pytest.raises(VidcapError, match=r"systems\.best\.captioner\.projection: unknown key"):
        config(f"{tuned}\ndatasets: {{demo: {{edition: 2}}}}")


def test_settings_may_fit_only_the_second_edition():
    assert config("systems: {best: {captioner: {heads: 2}}}").experiment("demo")


def test_a_users_own_entry_is_not_mixed_with_a_newer_built_in_one():
    own = config(
        """
        systems: {lstm_consensus: {captioner: lstm_attention}, newer: {from: some/bundle}}
        datasets: {droid750: {annotations: robots.csv}}
        """
    )
    robots, demo = own.experiment("droid750"), own.experiment("demo")
    assert (robots.dataset.edition, robots.dataset.videos) == (1, None)
    assert robots.systems["lstm_consensus"].consensus is None
    assert demo.systems["lstm_consensus"].consensus is None
    assert demo.systems["best"].captioner.name == "transformer"
    assert "builtin_lstm_consensus" in own.experiment("builtin_droid750").dataset.systems


def test_a_newer_built_in_entry_can_be_adjusted():
    own = config("{systems: {newer: {captioner: {heads: 2}}}, datasets: {droid750: {seeds: 1}}}")
    robots = own.experiment("droid750")
    assert (robots.dataset.seeds, robots.systems["best"].captioner.heads) == ((1,), 2)


@pytest.mark.parametrize("edition", ["3", "two", "[2]", "null"])
def test_an_unknown_edition_is_refused(edition):
    with pytest.raises(VidcapError, match=r"datasets\.demo\.edition: .* should be 1 or 2"):
        config(f"datasets: {{demo: {{edition: {edition}}}}}")


def test_a_new_project_has_the_newest_edition():
    template = parse_config(DEFAULTS, read_config(FOLDER / "template.yaml"))
    assert template.experiment("mine").dataset.edition == max(DEFAULTS["editions"])


def sized(edition, videos):
    own = config(f"datasets: {{mine: {{annotations: a, edition: {edition}}}}}", defaults=DEFAULTS)
    return own.experiment("mine", Size(videos, 20 * videos)).systems


def test_rl_must_beat_its_start_except_in_the_first_edition_and_as_published():
    assert sized(2, 600)["cider_rl"].rl.validate_start
    assert not sized(1, 600)["cider_rl"].rl.validate_start
    assert not config(defaults=DEFAULTS).experiment("msrvtt").systems["cider_rl"].rl.validate_start


def test_sizes_grow_smoothly_to_the_papers_only_in_the_second_edition():
    assert [sized(1, n)["xe"].captioner.hidden for n in (4999, 5000)] == [256, 1024]
    mine = config("datasets: {mine: {annotations: a, edition: 2}}", defaults=DEFAULTS)
    counts = [round(900 * 1.25**step) for step in range(17)]  # Up to 32,000.
    steps = [mine.experiment("mine", Size(n, 20 * n)).systems for n in counts]
    paper, first = mine.experiment("mine").systems, sized(1, counts[0])
    for name in ("xe", "transformer", "top50"):
        systems = [each[name] for each in steps]
        assert systems[0] == first[name]
        assert systems[-1].captioner.hidden == paper[name].captioner.hidden
        for less, more in pairwise(systems):
            assert 1 <= more.captioner.hidden / less.captioner.hidden < 1.3
            assert 1 <= less.xe.learning_rate / more.xe.learning_rate < 1.4
