"""A bundle says what the pipeline said, wherever it is."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
import timm
import torch
from safetensors.torch import save_file

import vidcap
from tests.bundle.parts import (
    CAPTIONS,
    DECODING,
    IMPORTED,
    outputs,
    pipeline_members,
    save_array,
    save_model,
    save_tagger,
    simple_bundle,
)
from tests.metrics.tiny_nli import save_tiny_nli
from tests.training.toy import CPU
from tests.video.synthetic import source, write_video
from vidcap.bundle.split import caption_with_bundle
from vidcap.bundle.write import ConsensusFiles, MemberFiles, write_bundle
from vidcap.config.consensus import ConsensusSettings
from vidcap.config.features import FeatureSettings
from vidcap.config.rewards import EntailmentSettings
from vidcap.config.training import DecodingSettings
from vidcap.corpus.clips import Clip
from vidcap.entailment.cident import Entailment
from vidcap.entailment.distilled import DistilledEntailment
from vidcap.entailment.network import MEANING, TOPIC, EntailmentNetwork, Lexicon
from vidcap.entities.scores import EntityScores
from vidcap.errors import VidcapError
from vidcap.features.extract import extract_features
from vidcap.features.file import FeatureFile
from vidcap.features.gather import gather_features
from vidcap.features.imported import import_features
from vidcap.loop.weights import save_weights
from vidcap.search.consensus_split import consensus_split
from vidcap.search.details import load_details
from vidcap.search.neighbours import Neighbours
from vidcap.search.split import caption_split
from vidcap.video.store import decode_videos


def assert_same(description, details):
    texts, scores = zip(*details.ranked, strict=True)
    assert [text for text, _ in description.best] == list(texts)
    assert [score for _, score in description.best] == pytest.approx(scores, abs=2e-4)


def assert_stage_repeats(bundle, files, folder):
    caption_with_bundle(bundle, files, *outputs(folder / "again"), CPU)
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
        MemberFiles(
            "a", save_model(origin / "a", "lstm_attention", 2 * width), ["sparse", "dense"]
        ),
        MemberFiles("b", save_model(origin / "b", "joint_attention", width), ["dense"], taggers[0]),
        MemberFiles("c", save_model(origin / "c", "topk_attention", 0), [], taggers[1]),
    ]
    piped = pipeline_members(members, files, ["sparse"], tmp_path)
    caption_split(piped, DECODING, *outputs(tmp_path), CPU)
    unused = {"unused": IMPORTED}
    write_bundle(members, sets | unused, DECODING, "", origin / "out", tagger_features=["sparse"])
    bundle = shutil.move(origin / "out", tmp_path / "elsewhere" / "my bundle")
    shutil.rmtree(origin)

    assert not list(bundle.rglob("history.tsv"))
    assert not any(str(tmp_path) in file.read_text() for file in bundle.rglob("*.json"))
    monkeypatch.chdir(bundle.parent)
    captioner = vidcap.load("my bundle", "cpu")
    monkeypatch.chdir(tmp_path)
    details = load_details(tmp_path / "details.json")
    assert len({tuple(each.ranked) for each in details.values()}) == 3
    scores = [EntityScores(member.entities) for member in piped[1:]]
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


def save_distilled(folder):
    torch.manual_seed(0)
    lexicon = Lexicon(sorted({word for caption in CAPTIONS for word in caption.split()}))
    network = EntailmentNetwork(torch.randn(len(lexicon.words) + 1, MEANING + TOPIC))
    DistilledEntailment(network, lexicon).save_description(folder)
    save_weights(folder / "weights.safetensors", network)
    return folder


@pytest.mark.parametrize(
    ("settings", "networks"),
    [
        ({"neighbours": 0}, False),
        ({}, False),
        ({"samples": 4, "fluency": 0.1}, True),
        ({"entailment": {"classifier": "exact", "beta": 0.99}}, False),
        ({"entailment": {"classifier": "distilled", "beta": 0.99}}, False),
    ],
)
def test_a_consensus_system(tmp_path, settings, networks):
    origin, settings = tmp_path / "origin", ConsensusSettings(**settings)
    train, files = FeatureFile(imported(origin, 6, seed=10)), {"f": imported(tmp_path / "test", 3)}
    captions = {id: [CAPTIONS[number % 3]] for number, id in enumerate(train.ids)}
    Neighbours.build(captions, map(train.read, captions), settings).save(origin / "index")
    other = save_model(origin / "b", "topk_attention", 0, captions=["one pink dot spins"])
    members = networks * [
        MemberFiles("a", save_model(origin / "a", "pooled_gru", 4), ["f"]),
        MemberFiles("b", other, [], save_tagger(origin / "tagger", 4)),
    ]
    consensus, judge = ConsensusFiles(origin / "index", ["f"]), None
    if settings.entailment:
        with pytest.raises(VidcapError, match="entailment classifier"):
            write_bundle([], {"f": IMPORTED}, DECODING, "", tmp_path / "b", consensus=consensus)
        assert not list(tmp_path.glob(".b*"))
        if settings.entailment.classifier == "exact":
            nli = EntailmentSettings(model=str(save_tiny_nli(origin / "nli")))
            consensus, judge = replace(consensus, entailment=nli), Entailment(nli, CPU)
        else:
            consensus = replace(consensus, classifier=save_distilled(origin / "judge"))
            judge = DistilledEntailment.load(consensus.classifier, CPU)
    piped = pipeline_members(members, files, ["f"], tmp_path)
    consensus_split(origin / "index", [files["f"]], piped, DECODING, *outputs(tmp_path), CPU, judge)
    bundle, sets = tmp_path / "bundle", {"f": IMPORTED}
    write_bundle(members, sets, DECODING, "", bundle, tagger_features=["f"], consensus=consensus)
    shutil.rmtree(origin)

    assert str(tmp_path) not in (bundle / "bundle.json").read_text()
    captioner = vidcap.load(bundle, "cpu")
    for id, details in load_details(tmp_path / "details.json").items():
        assert_same(captioner.describe(tmp_path / "test" / f"{id}.npy"), details)
    assert_stage_repeats(bundle, files, tmp_path)


def test_the_stage_takes_other_decoding_and_needs_every_set(tmp_path):
    bundle, files = simple_bundle(tmp_path), {"f": imported(tmp_path / "test", 2)}
    caption_with_bundle(bundle, files, *outputs(tmp_path), CPU, decoding=DecodingSettings(beam=1))
    assert [len(each.ranked) for each in load_details(tmp_path / "details.json").values()] == [1, 1]
    with pytest.raises(VidcapError, match='reads the features "f"'):
        caption_with_bundle(bundle, {"g": files["f"]}, *outputs(tmp_path), CPU)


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
    members = [MemberFiles("0", save_model(tmp_path / "model", "pooled_gru", 7), ["a", "b"])]
    write_bundle(members, {"a": IMPORTED, "b": IMPORTED}, DECODING, "", tmp_path / "bundle")
    captioner = vidcap.load(tmp_path / "bundle", "cpu")
    a, b = save_array(tmp_path / "a.npy"), save_array(tmp_path / "b.npy", 1, width=3)
    assert captioner.describe(a, features={"b": b}) == captioner.describe(b, features={"a": a})
    with pytest.raises(VidcapError, match="--features b=FOLDER"):
        captioner.caption(a)
    with pytest.raises(VidcapError, match=r"\(a \+ b\) are 8 wide"):
        captioner.caption(a, features={"b": a})
