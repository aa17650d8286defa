import json

import numpy as np
import pytest
import torch
import transformers as hf
from PIL import Image

from tests.metrics.tiny_nli import save_tiny_nli
from tests.metrics.tiny_siglip import save_tiny_siglip
from vidcap.config.features import FeatureSettings
from vidcap.config.rewards import RewardSettings
from vidcap.corpus.clips import Clip, save_clips
from vidcap.errors import VidcapError
from vidcap.features.file import write_features
from vidcap.files.formats import read_tsv
from vidcap.metrics.captions import save_captions
from vidcap.metrics.grounding import Grounding, SplitGrounding, pooled
from vidcap.metrics.split import score_split
from vidcap.report.significance import write_significance
from vidcap.report.tables import write_table
from vidcap.report.typeset import write_markdown
from vidcap.rewards.build import build_reward

CAPTIONS = {"a": "a man sings", "b": "a dog runs"}
REFERENCES = {id: (caption,) for id, caption in CAPTIONS.items()}


def settings(folder, **others):
    return FeatureSettings(backbone={"name": "transformers", "model": str(folder), **others})


@pytest.fixture(scope="module")
def siglip(tmp_path_factory):
    return save_tiny_siglip(tmp_path_factory.mktemp("siglip"), ["a", "man", "sings", "dog", "runs"])


@pytest.fixture
def split(siglip, tmp_path):
    rows = np.random.default_rng(0).normal(size=(2, 3, 8))
    write_features(tmp_path / "f.h5", zip(CAPTIONS, rows, [np.arange(3)] * 2, strict=True))
    return SplitGrounding(settings(siglip), [tmp_path / "f.h5"], "cpu")


def test_of_one_frame_it_is_the_models_own_cosine_whatever_the_case(siglip):
    image = Image.fromarray(np.random.default_rng(0).integers(256, size=(32, 32, 3), dtype="u1"))
    pixels = hf.SiglipImageProcessor.from_pretrained(siglip)([image], return_tensors="pt")
    texts = hf.AutoTokenizer.from_pretrained(siglip)(
        list(CAPTIONS.values()), padding="max_length", max_length=12, return_tensors="pt"
    )
    with torch.no_grad():
        own = hf.SiglipModel.from_pretrained(siglip)(input_ids=texts["input_ids"], **pixels)
    frame = own.vision_model_output.pooler_output.numpy()
    found = Grounding(settings(siglip), "cpu")(["A Man sings", "a dog runs"], [frame] * 2)
    assert found == pytest.approx((own.text_embeds @ own.image_embeds[0]).numpy(), abs=1e-5)
    assert abs(found[0] - found[1]) > 1e-3


def test_a_caption_gets_nothing_for_what_it_shares_with_the_average_video(
    siglip, tmp_path, monkeypatch, caplog
):
    texts, (average, other) = list(CAPTIONS.values()), np.random.default_rng(0).random((2, 1, 8))
    plain = Grounding(settings(siglip), "cpu", centred=False)
    assert not caplog.text
    unknown = Grounding(settings(siglip), "cpu")
    assert "average video is not known" in caplog.text
    assert unknown(texts, [other] * 2) == pytest.approx(plain(texts, [other] * 2))

    (known := tmp_path / "known").write_text(json.dumps({plain.model: pooled(average).tolist()}))
    monkeypatch.setattr("vidcap.metrics.grounding.AVERAGE_VIDEOS", known)
    expected = plain(texts, [other] * 2) - plain(texts, [average] * 2)
    assert Grounding(settings(siglip), "cpu")(texts, [other] * 2) == pytest.approx(expected)


@pytest.mark.slow
def test_the_default_models_average_video_is_known(caplog):
    Grounding(settings("google/siglip-base-patch16-224"), "cpu")
    assert "average video" not in caplog.text


def test_features_that_no_text_tower_matches_are_refused(siglip, tmp_path):
    for features in (FeatureSettings(path="x"), settings(siglip, pooling="mean")):
        with pytest.raises(VidcapError, match="can't read these features"):
            Grounding(features, "cpu")
    with pytest.raises(VidcapError, match="no SigLIP text tower"):
        Grounding(settings(save_tiny_nli(tmp_path)), "cpu")


def test_it_is_the_last_column_of_the_tables_only_if_asked_for(split, tmp_path):
    save_clips(tmp_path / "clips", [Clip(id, id, "val", own, id) for id, own in REFERENCES.items()])
    save_captions(tmp_path / "captions", CAPTIONS)
    files, scores = (tmp_path / "clips", {"xe": tmp_path / "captions"}), {"val": tmp_path / "s"}
    expected = f"{100 * split(list(CAPTIONS), list(CAPTIONS.values())).mean():.2f}"
    for grounding, last in ((None, "CIDEnt"), (split, "Grounding")):
        score_split(*files, {}, scores["val"], None, "cpu", None, False, grounding)
        write_table(scores, tmp_path / "table")
        assert list(read_tsv(tmp_path / "table")[0])[-1] == last
    assert read_tsv(tmp_path / "table")[0]["Grounding"] == expected
    write_markdown(scores, "mine", tmp_path / "markdown")
    assert f"| {expected} |\n" in (tmp_path / "markdown").read_text()
    write_significance(scores, tmp_path / "tests")
    row = read_tsv(tmp_path / "tests")[-1]
    assert (row["metric"], row["value"]) == ("Grounding", expected)
    assert float(row["low"]) < float(row["value"]) < float(row["high"])


def test_as_a_reward_it_is_weighted_and_pays_nothing_for_an_unfinished_caption(split):
    rewards, texts = [RewardSettings(name="grounding", weight=5)], list(CAPTIONS.values())
    found = build_reward(rewards, REFERENCES, grounding=split)(["b", "a"], texts, [True, False])
    assert found.values == pytest.approx([5 * split(["b"], texts[:1])[0], 0])
    with pytest.raises(VidcapError, match="needs the videos"):
        build_reward(rewards, REFERENCES)(["a"], texts[:1], [True])
    with pytest.raises(VidcapError, match='"c" has no features'):
        split(["c"], texts[:1])
