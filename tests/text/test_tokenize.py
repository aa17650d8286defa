import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.text.real_captions import coco_tokenize, msrvtt, msvd, msvd_raw, needs_java, vatex
from vidcap.text.detokenize import ptb_text
from vidcap.text.moses import moses_text, moses_tokens
from vidcap.text.tokenize import PUNCTUATION, ptb_tokens

AWKWARD = [
    "Mr. Smith and Dr. Who reach the U.S. at 5 p.m. on Jan. 3, etc. vs. them",
    "a man's dog can't, won't, cannot, gonna wanna gotta lemme gimme 'tis y'all ma'am o'clock",
    "the dogs' toys 'quoted' \"quoted\" \u201ccurly\u201d \u2018single\u2019 it\u2019s the 1990's",
    "'90s rock'n'roll rock 'n' roll 'em 'til 'cause shouldn't've I'd've CAN'T I'M don`t",
    "O'Neil McDonald's Hawai'i ne'er c'mon li'l ol' dunkin' s'mores j'ai",
    "(round) [square] {curly} <unk> a<b -lrb- :) :-( ;) :D ^_^ 8)",
    "and/or 1/2 24/7 a/b/c/d w/ w/o black/white-ish t-shirt/top a\\b",
    "3.5 1,000 10:30 5pm 3d 2.5mm 1st .5 -5 5% $5.50 £5 €5 US$5 #1 #tag @user 5'10\" 3.5-inch",
    "a--b a---b a - b -b a\u2014b a\u2013b wait\u2026 so... end.Next a,b a;b what?! no?no a_b",
    "AT&T at&t R&B a & b &amp; &quot;x&quot; &#39;s c++ c# a+b a*b ** ~ ^ ||| anti- x-ray's",
    "café naïve 中文 русский 😀 ½ 90° ™",
    "www.example.com http://example.com/a?b=c example.org/abc a@example.com file.txt",
    "no. 5 no. five st. louis fig. 3 ft. lb. oz. e.g. t.v. t.v tv. dog., cat.: wash. ill.",
    "He draws an X. Then he picks plan B. after that",
]
TEXT = """a Man dog's can't they're I'm gonna cannot (red) [sic] 5% $5 #1 R&B t-shirt and/or 3.5
    U.S. Mr. café o'clock dogs' "hi" :) 90° -- ! , ..."""
WORDS = TEXT.split()


@needs_java
def test_awkward_sentences_agree_with_java():
    assert list(map(ptb_tokens, AWKWARD)) == [line.split() for line in coco_tokenize(AWKWARD)]


def agreement(captions):
    pairs = zip(captions, coco_tokenize(captions), strict=True)
    return sum(ptb_tokens(caption) == line.split() for caption, line in pairs) / len(captions)


@needs_java
def test_a_sample_of_real_captions_agrees_with_java(real_data):
    assert agreement([*vatex(real_data), *msvd_raw(real_data)][::4]) >= 0.999


@needs_java
@pytest.mark.slow
@pytest.mark.parametrize("dataset", [msrvtt, msvd, msvd_raw, vatex])
def test_all_real_captions_agree_with_java(real_data, dataset):
    captions = list(dataset(real_data))
    share = agreement(captions)
    print(f"{dataset.__name__}: {share:.4%} of {len(captions)} captions")
    assert share >= 0.999


@given(st.text(st.characters()) | st.text("ab1.,'-/&@:;() \n"))
def test_any_text_gives_clean_tokens(text):
    for token in ptb_tokens(text):
        assert token.split() == [token] == [token.lower()]
        assert token not in PUNCTUATION
        token.encode()


@given(st.lists(st.sampled_from(WORDS)), st.sampled_from(["\t", "\r\n", "  ", "\xa0", "\u2028"]))
def test_the_kind_of_space_does_not_matter(words, space):
    assert ptb_tokens(space.join(words)) == ptb_tokens(" ".join(words))


@given(st.lists(st.sampled_from(ptb_tokens(TEXT))))
def test_tokens_in_any_order_survive_being_written_out(tokens):
    assert ptb_tokens(ptb_text(tokens)) == tokens


def test_written_out_tokens_read_naturally():
    text = "a man's dog (it can't sit) is gonna win $5 or 10% on an R&B show"
    assert ptb_text(ptb_tokens(text)) == text


def test_a_huge_run_without_spaces_loses_nothing():
    assert "".join(ptb_tokens("a1," * 20_000)) == "a1" * 20_000


def test_moses_normalises_and_keeps_punctuation():
    tokens = moses_tokens("A man\u2019s dog & cat\rsay \u201cHi\u201d, twice.")
    assert " ".join(tokens) == 'a man \'s dog & cat say " hi , " twice .'
    assert moses_text(tokens) == 'a man\'s dog & cat say "hi," twice.'
