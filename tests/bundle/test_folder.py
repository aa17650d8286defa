"""Bundles that are damaged, newer or a stranger's, and what planning reads of one."""

import shutil
import subprocess
import sys

import pytest

import vidcap
from tests.bundle.parts import (
    CAPTIONS,
    IMPORTED,
    edit,
    member,
    save_array,
    simple_bundle,
    system,
)
from tests.video.synthetic import write_video
from vidcap.bundle.folder import Bundle
from vidcap.bundle.manifest import features_differ, read_manifest
from vidcap.bundle.write import write_bundle
from vidcap.config.features import FeatureSettings
from vidcap.errors import VidcapError
from vidcap.metrics.scores import METRICS, Scores, SplitScores, SystemScores
from vidcap.report.card import model_card


@pytest.fixture
def bundle(tmp_path):
    return simple_bundle(tmp_path)


def backbone(name="timm", model="timm/resnet.a1", fps=3, **settings):
    return FeatureSettings(backbone={"name": name, "model": str(model), **settings}, fps=fps)


def with_backbone(copied=(), **settings):
    change = {"backbone": {"name": "timm", **settings}, "copied": dict.fromkeys(copied, "0")}
    return lambda manifest: manifest["features"]["f"].update(change)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda m: m.update(version="3"), "Upgrade vidcap"),
        (lambda m: m.update(format="other"), "not a vidcap bundle"),
        (lambda m: m.pop("decoding"), r"damaged \(decoding"),
        (lambda m: m.update(members=[]), "neither members nor"),
        (lambda m: m.update(features={}), '"f" are not both used and described'),
        (lambda m: m["members"][0].update(model="../model"), "not a path inside"),
        (lambda m: m["members"][0].update(tagger="/tagger"), "not a path inside"),
        (lambda m: m["files"].update({"a/../../b": "0"}), "not a path inside"),
        (with_backbone(["model"], model="../model"), "not a path inside"),
        (with_backbone(model="a/../../model"), "neither in it nor a hub name"),
        (with_backbone(model="a/b", revision="../c"), "neither in it nor a hub name"),
        (with_backbone(model="resnet18", weights="model/weights.safetensors"), "not inside it"),
        (with_backbone(model="model"), "would be read in its place"),
        (with_backbone(name="newer"), 'there is no backbone "newer"'),
    ],
)
def test_a_bad_manifest_is_refused(bundle, change, message, monkeypatch):
    monkeypatch.chdir(bundle.parent)
    monkeypatch.setattr(
        "vidcap.captioning.on_features.VideoEncoder", None
    )  # Nothing may get so far.
    edit(bundle, "bundle.json", change)
    with pytest.raises(VidcapError, match=message):
        vidcap.load(bundle, "cpu")


def test_damaged_files_are_named(bundle, tmp_path):
    def refused(message):
        with pytest.raises(VidcapError, match=message):
            vidcap.load(bundle, "cpu")

    (bundle / "model.safetensors.index.json").write_text('{"weight_map": {"w": "../model/w"}}')
    refused('points to "../model/w"')
    weights = bundle / "models" / "0" / "weights.safetensors"
    data = weights.read_bytes()
    weights.write_bytes(data[:-1] + bytes([data[-1] ^ 1]))
    refused(r"weights.safetensors is damaged .* Copy the bundle again")
    weights.unlink()
    refused("models/0/weights.safetensors is missing")
    weights.symlink_to(tmp_path / "model" / weights.name)
    refused("is a link")
    weights.unlink()
    (bundle / "bundle.json").write_text('{"format"')
    refused(r"bundle.json is damaged .* Copy the bundle again")
    (bundle / "bundle.json").unlink()
    refused("has no bundle.json")
    shutil.rmtree(bundle)
    refused("is not a folder")


@pytest.mark.parametrize("kind", ["captioner", "backbone"])
def test_a_users_code_is_imported_only_on_trust(tmp_path, monkeypatch, kind):
    module = f"their_{kind}"
    (tmp_path / f"{module}.py").write_text(
        "from tests.features.plugins import Numbers\nfrom docs.examples.mean_gru import MeanGru\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    if kind == "captioner":
        bundle = simple_bundle(tmp_path, name=f"{module}:MeanGru")
    else:
        bundle = simple_bundle(tmp_path, FeatureSettings(backbone=f"{module}:Numbers"), width=2)
    del sys.modules[module]

    read_manifest(bundle)
    with pytest.raises(VidcapError, match=f'names the {kind} "{module}:.* --trust-code'):
        vidcap.load(bundle, "cpu")
    if kind == "captioner":
        with pytest.raises(VidcapError, match="--trust-code"):
            Bundle(bundle)
    assert module not in sys.modules
    captioner = vidcap.load(bundle, "cpu", trust_code=True)
    assert sys.modules.pop(module)
    make, name = (save_array, "a.npy") if kind == "captioner" else (write_video, "a.mp4")
    words = captioner.caption(make(tmp_path / name)).split()
    assert words
    assert set(words) <= set(" ".join(CAPTIONS).split())


def test_a_failed_write_keeps_what_was_there(bundle, tmp_path):
    stored = system(member("0", tmp_path / "model", ["f"]))
    with pytest.raises(VidcapError, match="exists and is not a bundle"):
        write_bundle(stored, {"f": IMPORTED}, "", tmp_path / "model/model.json")
    before = read_manifest(bundle)
    (tmp_path / "model" / "weights.safetensors").unlink()
    with pytest.raises(VidcapError, match=r"weights.safetensors does not exist"):
        write_bundle(stored, {"f": IMPORTED}, "", bundle)
    assert read_manifest(bundle) == before
    assert sorted(each.name for each in tmp_path.iterdir()) == ["bundle", "model"]


def test_the_settings_that_differ_are_named(bundle):
    assert features_differ(backbone(revision="a"), backbone(model="resnet.a1")) == []
    assert features_differ(backbone(revision="a"), backbone(revision="b")) == ["backbone.revision"]
    assert features_differ(backbone(), backbone(model="vit.b", fps=1)) == ["backbone.model", "fps"]
    assert features_differ(backbone(), backbone("transformers", "a/b")) == ["backbone"]
    theirs = read_manifest(bundle).features["f"]
    assert features_differ(IMPORTED.model_copy(update={"path": "other"}), theirs) == []
    assert features_differ(IMPORTED.model_copy(update={"width": 5}), theirs) == ["width"]
    assert features_differ(backbone(fps=2), theirs) == ["backbone", "frames"]


def test_local_weights_are_compared_by_content(tmp_path):
    def local(name, content):
        (tmp_path / name / ".git").mkdir(parents=True)
        (tmp_path / name / ".git" / "HEAD").write_text(name)
        (tmp_path / name / "config.json").write_text(content)
        (tmp_path / f"{name}.pth").write_text(content)
        return backbone(model=tmp_path / name, weights=str(tmp_path / f"{name}.pth"))

    theirs = read_manifest(simple_bundle(tmp_path, local("a", "1"))).features["f"]
    assert features_differ(local("b", "1"), theirs) == []
    assert features_differ(local("c", "2"), theirs) == ["backbone.model", "backbone.weights"]


def test_planning_with_a_bundle_needs_no_torch(bundle):
    code = (
        "import sys, pathlib; sys.modules['torch'] = None; from vidcap.bundle.folder import Bundle;"
        "Bundle(pathlib.Path(sys.argv[1])).feature_settings('f')"
    )
    subprocess.run([sys.executable, "-c", code, bundle], check=True)


def test_the_card_has_the_systems_scores_and_keeps_names_as_text(tmp_path):
    totals = dict(zip(METRICS, [31.26, None, 55, 40.04, 30], strict=True))
    scores = Scores(("a", "b"), ("x", "y"), totals)
    systems = {"a|b": SystemScores(scores, {"0": scores}), "other": SystemScores(Scores(), {})}
    SplitScores(systems, 3, "50% & $5_a").save(tmp_path / "test.json")
    card = model_card("<script>", "a|b", {"test": tmp_path / "test.json"})
    assert "| test | 1 | 2 of 3 | 31.3 | NA | 55.0 | 40.0 | 30.0 |" in card
    assert all(text in card for text in (r"# a\|b", r"\<script\>", r"50% \& \$5_a"))
    assert "holds its training captions" not in card
    assert "holds its training captions" in model_card("d", "best", {}, holds_captions=True)
    assert "not been scored" in model_card("d", "other", {"test": tmp_path / "test.json"})
