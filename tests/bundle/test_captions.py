"""A bundle says what the pipeline said, wherever it is."""

import shutil

import numpy as np
import pytest
import timm
import torch
from safetensors.torch import save_file

import vidcap
from tests.bundle.parts import (
    IMPORTED,
    member,
    outputs,
    save_array,
    save_model,
    save_tagger,
    simple_bundle,
    system,
)
from tests.training.toy import CPU
from tests.video.synthetic import source, write_video
from vidcap.bundle.folder import Bundle
from vidcap.bundle.write import write_bundle
from vidcap.config.features import FeatureSettings
from vidcap.config.training import DecodingSettings
from vidcap.corpus.clips import Clip
from vidcap.entities.scores import EntityScores
from vidcap.entities.tagger import tag_split
from vidcap.errors import VidcapError
from vidcap.features.extract import extract_features, gather_features
from vidcap.features.imported import import_features
from vidcap.systems.split import caption_split, load_details
from vidcap.video.store import decode_videos


def assert_same(description, details):
    texts, scores = zip(*details.ranked, strict=True)
    assert [text for text, _ in description.best] == list(texts)
    assert [score for _, score in description.best] == pytest.approx(scores, abs=2e-4)


def assert_stage_repeats(bundle, files, folder):
    caption_split(Bundle(bundle).system(), files, *outputs(folder / "again"), "cpu")
    for ours, theirs in zip(outputs(folder / "again"), outputs(folder), strict=True):
        assert ours.read_text() == theirs.read_text()


def test_a_moved_bundle_gives_the_pipelines_captions(tmp_path, monkeypatch):
    origin, name = tmp_path / "origin", "test_resnet.r160_in1k"
    torch.manual_seed(0)
    network = timm.create_model(name)
    timm.models.save_for_hf(network, origin / "folder", safe_serialization=True)
    save_file(network.state_dict(), origin / "file.safetensors")
    from_file = {"name": "timm", "model": name, "weights": str(origin / "file.safetensors")}
    from_folder = {"name": "timm", "model": str(origin / "folder")}
    sets = {
        "dense": FeatureSettings(backbone=from_file, frames=4, sampling="even"),
        "sparse": FeatureSettings(backbone=from_folder, fps=1),
    }
    videos = [write_video(tmp_path / f"{first}.mp4", first=first) for first in (0, 200)]
    sources = [*map(source, videos), source(videos[0], 0.5, 1.5, id="part")]
    files = {key: tmp_path / f"{key}.h5" for key in sets}
    for key, settings in sets.items():
        frames, store = tmp_path / key / "frames", tmp_path / key / "features"
        assert not decode_videos(sources, frames, settings.fps)
        assert not extract_features(sources, frames, store, settings, CPU)
        gather_features({each.id: each.key for each in sources}, store, files[key])

    width = network.num_features
    taggers = [save_tagger(origin / f"tagger{seed}", width, seed) for seed in (0, 1)]
    members = [
        member("a", save_model(origin / "a", "lstm_attention", 2 * width), ["sparse", "dense"]),
        member("b", save_model(origin / "b", "joint_attention", width), ["dense"], taggers[0]),
        member("c", save_model(origin / "c", "topk_attention", 0), [], taggers[1]),
    ]
    stored = system(*members, tagger_features=["sparse"])
    caption_split(stored, files, *outputs(tmp_path), "cpu")
    for number, tagger in enumerate(taggers):
        tag_split(tagger, [files["sparse"]], tmp_path / f"scores{number}.h5", CPU)
    write_bundle(stored, sets | {"unused": IMPORTED}, "", origin / "out")
    bundle = shutil.move(origin / "out", tmp_path / "elsewhere" / "my bundle")
    shutil.rmtree(origin)

    assert not list(bundle.rglob("history.tsv"))
    assert not any(str(tmp_path) in file.read_text() for file in bundle.rglob("*.json"))
    monkeypatch.chdir(bundle.parent)
    captioner = vidcap.load("my bundle", "cpu")
    monkeypatch.chdir(tmp_path)
    details = load_details(tmp_path / "details.json")
    assert len({tuple(each.ranked) for each in details.values()}) == 3
    scores = [EntityScores(tmp_path / f"scores{number}.h5") for number in (0, 1)]
    for each in sources:
        found = captioner.describe(each.path, each.start, each.end)
        assert_same(found, details[each.id])
        mean = np.mean([file.read(each.id) for file in scores], axis=0)
        expected = {e: s for e, s in zip(scores[0].entities, mean, strict=True) if s >= 0.5}
        assert expected
        assert dict(found.entities) == pytest.approx(expected, abs=1e-4)
    assert captioner.caption(str(videos[1])) == details["200"].ranked[0][0]
    assert_stage_repeats(bundle, files, tmp_path)
    with pytest.raises(VidcapError, match="Give the video"):
        captioner.caption(save_array(tmp_path / "a.npy"))


def imported(folder, count, seed=0):
    clips = [Clip(f"v{n}", f"v{n}", "test", (), f"v{n}") for n in range(count)]
    for number, clip in enumerate(clips):
        save_array(folder / f"{clip.id}.npy", seed + number, rows=3 + number)
    import_features(clips, IMPORTED.model_copy(update={"path": str(folder)}), folder / "f.h5")
    return folder / "f.h5"


def test_the_stage_takes_other_decoding_and_needs_every_set(tmp_path):
    bundle, files = simple_bundle(tmp_path), {"f": imported(tmp_path / "test", 2)}
    stored = Bundle(bundle).system(DecodingSettings(beam=1))
    caption_split(stored, files, *outputs(tmp_path), "cpu")
    assert [len(each.ranked) for each in load_details(tmp_path / "details.json").values()] == [1, 1]
    with pytest.raises(VidcapError, match='reads the features "f"'):
        caption_split(stored, {"g": files["f"]}, *outputs(tmp_path), "cpu")


def test_imported_features_refuse_videos_and_other_arrays(tmp_path, caplog):
    captioner = vidcap.load(simple_bundle(tmp_path), "cpu")
    with pytest.raises(VidcapError, match=r"a.mp4: .* imported features .* can't read videos"):
        captioner.caption(write_video(tmp_path / "a.mp4"))
    with pytest.raises(VidcapError, match=r"wide.npy: the features are 5 wide"):
        captioner.caption(save_array(tmp_path / "wide.npy", width=5))
    long = save_array(tmp_path / "long.npy", rows=9)
    for span in [(-1, None), (2, 2), (float("nan"), None), (0, float("inf"))]:
        with pytest.raises(VidcapError, match="no time range"):
            captioner.caption(long, *span)
    parts = list(captioner.timeline(long, 2))  # The last half second is too short to stand alone.
    assert [(each.start, each.end) for each in parts] == [(0, 2), (2, 4.5)]
    assert parts[1] == captioner.describe(long, 2, 4.5)
    assert not caplog.text
    captioner.caption(long)
    assert "only about the first 3 s" in caplog.text


def test_several_imported_sets_are_given_by_name(tmp_path):
    members = [member("0", save_model(tmp_path / "model", "pooled_gru", 7), ["a", "b"])]
    write_bundle(system(*members), {"a": IMPORTED, "b": IMPORTED}, "", tmp_path / "bundle")
    captioner = vidcap.load(tmp_path / "bundle", "cpu")
    a, b = save_array(tmp_path / "a.npy"), save_array(tmp_path / "b.npy", 1, width=3)
    assert captioner.describe(a, features={"b": b}) == captioner.describe(b, features={"a": a})
    with pytest.raises(VidcapError, match="--features b=FOLDER"):
        captioner.caption(a)
    with pytest.raises(VidcapError, match=r"\(a \+ b\) are 8 wide"):
        captioner.caption(a, features={"b": a})
