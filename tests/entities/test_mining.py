import shutil
from pathlib import Path

import pytest
from HanTa.HanoverTagger import HanoverTagger

from vidcap.config.entities import EntitySettings
from vidcap.corpus.clips import Clip, save_clips
from vidcap.entities.labels import (
    Labels,
    Mined,
    build_entity_vocabulary,
    load_entity_vocabulary,
    write_video_entities,
)
from vidcap.entities.mining import (
    C5_TAGS,
    HantaMiner,
    caption_entities,
    download_stanza,
    mine_entities,
)
from vidcap.errors import VidcapError
from vidcap.files.formats import read_tsv


def mine(folder, captions, miner="hanta", stanza_folder=None):
    clips = [Clip(id, id, "train", tuple(texts), f"of {id}") for id, texts in captions.items()]
    save_clips(folder / "clips.json", clips)
    mine_entities(folder / "clips.json", folder / "mined.json", miner, stanza_folder)
    return Mined.load(folder / "mined.json")


@pytest.mark.parametrize("miner", ["hanta", "stanza"])
def test_a_video_has_the_nouns_verbs_and_adjectives_of_all_its_captions(tmp_path, request, miner):
    captions = {
        "one": ["A man is riding red horses.", "a bigger dog ran"],
        "two": ["The women can cook (quickly) in Paris", "..."],
        "uncaptioned": [],
    }
    folder = request.getfixturevalue("stanza_folder") if miner == "stanza" else None
    mined = mine(tmp_path, captions, miner, folder)
    assert mined.entities == {
        "one": ["be", "big", "dog", "horse", "man", "red", "ride", "run"],
        "two": ["cook", "paris", "woman"],
    }
    assert mined.groups["uncaptioned"] == "of uncaptioned"


def test_a_stray_letter_is_no_entity():
    assert caption_entities(["the man s dog"], list) == {"the man s dog": {"the", "man", "dog"}}


def test_each_distinct_caption_is_tagged_once_and_in_batches(monkeypatch):
    monkeypatch.setattr("vidcap.entities.mining.BATCH_SENTENCES", 2)
    batches = []

    def miner(sentences):
        batches.append(sentences)
        return [[words[-1]] for words in sentences]

    found = caption_entities(["a dog", "A dog.", "a dog", "a big cat", "a cow"], miner)
    assert batches == [[("a", "cow"), ("a", "dog")], [("a", "big", "cat")]]
    assert found == {"a dog": {"dog"}, "A dog.": {"dog"}, "a big cat": {"cat"}, "a cow": {"cow"}}


def test_caching_changes_nothing_that_hanta_says():
    texts = ["he saw a saw", "the leaves fall as she leaves", "zorbing kids are zorbing", "a saw"]
    sentences = [text.split() for text in texts]
    plain = HanoverTagger("morphmodel_en.pgz")
    assert HantaMiner()(sentences) == [
        [lemma for _, lemma, tag in plain.tag_sent(words) if tag.startswith(C5_TAGS)]
        for words in sentences
    ]


def test_absent_stanza_models_are_an_error_and_no_fallback(tmp_path, stanza_folder):
    partial = shutil.copytree(stanza_folder, tmp_path / "partial")
    (partial / "en" / "pos" / "tiny.pt").unlink()
    for folder in (None, tmp_path / "nothing", partial):
        with pytest.raises(VidcapError, match=r"entities\.stanza_folder"):
            mine(tmp_path, {"one": ["a dog"]}, "stanza", folder)
    assert not (tmp_path / "mined.json").exists()


def test_a_download_is_whole_or_absent(tmp_path, monkeypatch, stanza_folder):
    def download(language, model_dir, processors):
        shutil.copytree(stanza_folder, model_dir)

    def broken(language, model_dir, processors):
        Path(model_dir).mkdir()
        raise ConnectionError("cut off")

    monkeypatch.setattr("stanza.download", broken)
    with pytest.raises(VidcapError, match=r"cut off.*hanta"):
        download_stanza(tmp_path / "models")
    assert not list(tmp_path.iterdir())
    monkeypatch.setattr("stanza.download", download)
    download_stanza(tmp_path / "models")
    assert (tmp_path / "models" / "resources.json").exists()


def test_the_vocabulary_needs_ten_videos_however_many_captions(tmp_path):
    captions = {f"v{index}": ["a dog"] for index in range(11)}
    for index in range(10):
        captions[f"v{index}"].append("a man")
    for index in range(9):
        captions[f"v{index}"] += ["a horse", "the horse", "horses"]
    mine(tmp_path, captions)
    mined, vocabulary = tmp_path / "mined.json", tmp_path / "vocabulary.tsv"
    build_entity_vocabulary(mined, vocabulary, EntitySettings().min_videos)
    assert vocabulary.read_text() == "entity\tvideos\ndog\t11\nman\t10\n"
    write_video_entities(mined, vocabulary, tmp_path / "videos.tsv")
    assert read_tsv(tmp_path / "videos.tsv")[0] == {"video": "v0", "entities": "dog man"}
    assert Labels(mined, ["man", "dog"]).matrix(["v10", "v0"]).tolist() == [[0, 1], [1, 1]]
    with pytest.raises(VidcapError, match=r"entities\.min_videos is 12\. Lower it to 11"):
        build_entity_vocabulary(mined, vocabulary, 12)


@pytest.mark.parametrize("text", ["", "entity\tvideos\ndog\n", "dog\t3\ncat\t2\n"])
def test_a_damaged_vocabulary_is_named(tmp_path, text):
    (tmp_path / "vocabulary.tsv").write_text(text)
    with pytest.raises(VidcapError, match=r"vocabulary\.tsv is damaged"):
        load_entity_vocabulary(tmp_path / "vocabulary.tsv")
