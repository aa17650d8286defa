import json
import random

import pytest

from vidcap.config.text import TextSettings
from vidcap.errors import VidcapError
from vidcap.text.coverage import Coverage, coverage
from vidcap.text.vocabulary import END, PAD, SPECIALS, START, UNKNOWN, Vocabulary

CAPTIONS = ["A man's dog runs.", "A man is running (fast).", "A dog is jumping, a man sings."]
KINDS = [
    TextSettings(tokenizer=tokenizer, min_count=1, bpe_merges=merges)
    for tokenizer in ("ptb", "moses")
    for merges in (None, 12)
]


def test_words_are_kept_by_count_commonest_first():
    vocabulary = Vocabulary.build(CAPTIONS, TextSettings(min_count=2))
    assert vocabulary.tokens == (*SPECIALS, "a", "man", "dog", "is")
    assert vocabulary.encode("A dog sings") == [4, 6, UNKNOWN]
    assert vocabulary.decode([START, 4, 6, PAD, END, 5]) == "a dog"


@pytest.mark.parametrize("settings", KINDS)
def test_captions_come_back_after_saving(settings, tmp_path):
    built = Vocabulary.build(CAPTIONS, settings)
    built.save(tmp_path / "vocabulary.json")
    loaded = Vocabulary.load(tmp_path / "vocabulary.json")
    assert loaded == built != Vocabulary.build(CAPTIONS[:2], settings)
    assert loaded.settings == settings
    ending = "." if settings.tokenizer == "moses" else ""
    text = loaded.decode(built.encode("A man's dog is running (fast)."))
    assert text == "a man's dog is running (fast)" + ending


@pytest.mark.parametrize("settings", KINDS)
def test_growing_keeps_old_ids(settings):
    old = Vocabulary.build(CAPTIONS, settings)
    new = old.grown(["a zebra", "a zebra", "a yak"], min_count=2)
    assert new.tokens[: len(old)] == old.tokens
    assert UNKNOWN in old.encode("zebra")
    assert new.decode(new.encode("a zebra")) == "a zebra"
    assert UNKNOWN in new.encode("yak")


def test_a_caption_cannot_spell_a_special_token():
    vocabulary = Vocabulary.build(["a <end> <pad> b"], TextSettings(min_count=1))
    assert vocabulary.encode("a <end> <pad> b") == [4, UNKNOWN, UNKNOWN, 5]


def test_bpe_merges_the_commonest_pairs_and_spells_new_words():
    vocabulary = Vocabulary.build(["ab ab ab cab cd"], TextSettings(min_count=1, bpe_merges=2))
    assert vocabulary.merges == (("a", "b"), (" ", "ab"))
    assert vocabulary.split("ab dab") == [" ab", " ", "d", "ab"]
    assert vocabulary.encode("abéab").count(UNKNOWN) == 1


def test_bpe_breaks_ties_alike_whatever_the_order():
    rng = random.Random(0)
    captions = ["".join(rng.choices("abcdefgh ", k=30)) for _ in range(60)]
    settings = TextSettings(min_count=1, bpe_merges=150)
    built = {Vocabulary.build(rng.sample(captions, 60), settings) for _ in range(5)}
    assert [len(vocabulary.merges) for vocabulary in built] == [150]


@pytest.mark.parametrize(("captions", "message"), [(["..."], "no words"), (["a b"], "min_count")])
def test_an_empty_vocabulary_is_refused(captions, message):
    with pytest.raises(VidcapError, match=message):
        Vocabulary.build(captions, TextSettings())


def test_a_damaged_file_is_named(tmp_path):
    path = tmp_path / "vocabulary.json"
    Vocabulary.build(CAPTIONS, KINDS[0]).save(path)
    path.write_text(json.dumps(json.loads(path.read_text()) | {"tokens": ["a"]}))
    with pytest.raises(VidcapError, match=r"vocabulary\.json is damaged"):
        Vocabulary.load(path)


def test_coverage():
    vocabulary = Vocabulary.build(CAPTIONS, TextSettings(min_count=2))
    captions = ["a man", "a dog is", "a red cat is", "dog"]
    assert coverage(vocabulary, captions, max_length=3) == Coverage(4, 10, 0.2, 0.25, 0.25)
    assert coverage(vocabulary, [], max_length=3) == Coverage(0, 0, 0, 0, 0)
