"""A config of either of the last release's editions, after the changelog's steps."""

import json
from dataclasses import replace

import pytest

from tests.workflow import released as old
from vidcap.config.merge import merge

# All that each system's results depend on, and the folder of its weights.
_RESOLVE = """
import json, pathlib, sys, vidcap
from vidcap.config.read import read_config
from vidcap.config.recipes import Size
from vidcap.config.schema import parse_config

defaults = read_config(pathlib.Path(vidcap.snakefile()).parent / "config/config.yaml")
own, videos = json.loads(sys.argv[1]), int(sys.argv[2])
found = parse_config(defaults, own).experiment("mine", Size(videos, 20 * videos))
dump = lambda settings, **keys: settings.model_dump(mode="json", **keys)
print(json.dumps({
    "dataset": dump(found.dataset, exclude={"edition", "overrides", "size", "library"}),
    "features": {name: dump(each) for name, each in found.features.items()},
    "systems": {
        name: dump(each) | {"weights": each.trains and found.model(name).name}
        for name, each in found.systems.items() if name != "vlm_zero_shot"
    },
}))
"""
_MINE = {"datasets": {"mine": {"annotations": "captions.csv"}}}
_SIZED = ("xe", "cider_rl", "cident_rl", "best", "lstm_consensus")


@pytest.fixture(scope="module")
def resolve(unbuilt, tmp_path_factory):
    now = unbuilt.at(tmp_path_factory.mktemp("editions"))
    then = replace(now, source=now / "release")
    old.check_out(old.SECOND, then.source)

    def resolve(videos, written_then, written_now):
        for project, written in ((then, written_then), (now, written_now)):
            yield json.loads(
                project.python(_RESOLVE, json.dumps(merge(_MINE, written)), str(videos))
            )

    return resolve


def changes(then, now, key=""):
    """A key that is new counts only through its default, which the other tests hold."""
    if not (isinstance(then, dict) and isinstance(now, dict)):
        return [] if then == now else [f"{key}: {then} -> {now}"]
    return [found for k in then for found in changes(then[k], now.get(k), f"{key}.{k}")]


@pytest.mark.parametrize("videos", [50, 1000, 3000, 6000])
def test_edition_2_needs_only_its_line_deleted(resolve, videos):
    assert changes(*resolve(videos, {"datasets": {"mine": {"edition": 2}}}, {})) == []


@pytest.mark.parametrize(
    ("videos", "size"),
    [
        (50, "any"),
        (1000, "any"),
        (1999, "1001 to 1999"),
        (2000, "2000 to 4999"),
        (5000, "5000 or more"),
    ],
)
def test_the_keys_for_edition_1_give_its_settings_and_its_weights(resolve, videos, size):
    then, now = resolve(videos, {}, merge(old.EDITION_1["any"], old.EDITION_1[size]))
    if " to " in size:  # Other captioners have their own sizes, which `vidcap check` names.
        then["systems"] = {name: then["systems"][name] for name in _SIZED}
    assert changes(then, now) == []
    assert now["systems"]["best"]["weights"] == "best"
