"""Random corpora come back from every layout, and damage to them ends in no traceback."""

import random
import shutil
from contextlib import suppress

import pytest

from tests.corpus.layouts import SINGLE, TIMED, WHOLE
from vidcap.corpus.assemble import segment_id
from vidcap.corpus.clips import Clip, Corpus
from vidcap.corpus.predictions import read_predictions
from vidcap.corpus.read import read_corpus
from vidcap.corpus.summary import summary
from vidcap.errors import VidcapError

KINDS = {"whole": WHOLE, "timed": TIMED, "single": SINGLE}
LAYOUTS = [(kind, name) for kind, writers in KINDS.items() for name in writers]
OPENINGS = ["a", "The", "On a pier, a", '"Stop" says a', "2 of the", "Émile and a"]
WORDS = ["dog", "video", "runs,", "it's", "café", "50%", "(left)", "train", '6"', "#1", "\\", "&"]
NOISE = [b"", b'"', b"'", b",", b"\t", b"\n", b"[", b"]", b"{}", b"null", b"-1", b"1e999", b"\xff"]


def random_clips(rng, kind):
    def caption():
        return " ".join([rng.choice(OPENINGS), *rng.choices(WORDS, k=rng.randint(3, 7)), "ends."])

    clips = []
    for index in range(rng.randint(4, 7)):
        video = rng.choice(["clip{}", "00{}", "-a_B{}", "é{}x", "v_{}-1"]).format(index)
        split = ("train", "val", "test")[index % 3]
        starts = rng.sample(range(0, 800, 25), rng.randint(1, 3)) if kind == "timed" else [None]
        for start in starts:
            span = (None, None) if start is None else (start / 4, (start + rng.randint(40, 99)) / 4)
            captions = tuple(caption() for _ in range(1 if kind == "single" else rng.randint(2, 3)))
            clips.append(Clip(segment_id(video, *span), video, split, captions, video, *span))
    return sorted(clips, key=lambda clip: clip.id)


def content(clips):
    return [(clip.id, clip.split, clip.captions, clip.start, clip.end) for clip in clips]


@pytest.mark.parametrize(("kind", "name"), LAYOUTS)
def test_a_corpus_comes_back_with_no_warning(tmp_path, kind, name):
    for seed in range(5):
        clips, folder = random_clips(random.Random(f"{name}{seed}"), kind), tmp_path / str(seed)
        folder.mkdir()
        corpus = read_corpus([KINDS[kind][name](clips, folder)])
        assert content(corpus.clips) == content(clips)
        assert corpus.warnings == ()


@pytest.mark.parametrize(("kind", "name"), LAYOUTS)
def test_damage_gives_a_corpus_or_our_own_error(tmp_path, kind, name):
    rng, folder = random.Random(name), tmp_path / "data"
    for _ in range(15):
        folder.mkdir()
        clips = random_clips(rng, kind)
        path = KINDS[kind][name](clips, folder)
        file = rng.choice(sorted(f for f in folder.rglob("*.*") if f.suffix != ".mp4"))
        data = file.read_bytes()
        for _ in range(rng.randint(1, 3)):
            at, other = rng.randint(0, len(data)), rng.randint(0, len(data))
            noise = rng.choice([*NOISE, data[other : other + 30]])
            data = data[:at] + noise + data[at + rng.choice([0, 1, len(noise), 9, len(data)]) :]
        file.write_bytes(data)
        with suppress(VidcapError):
            assert summary(read_corpus([path]))
        with suppress(VidcapError):
            assert read_predictions(file, Corpus(tuple(clips)))
        shutil.rmtree(folder)
