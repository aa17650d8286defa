import subprocess
import sys

import numpy as np
import pytest
import torch

from vidcap.config.captioners import CAPTIONERS
from vidcap.config.consensus import ConsensusSettings
from vidcap.config.text import TextSettings
from vidcap.config.training import DecodingSettings
from vidcap.corpus.clips import Clip, save_clips
from vidcap.errors import VidcapError
from vidcap.features.file import write_features
from vidcap.metrics.captions import load_captions, load_seed_captions
from vidcap.metrics.cider import CiderD
from vidcap.models.captioner_model import CaptionerModel
from vidcap.systems.consensus import Consensus
from vidcap.systems.ensemble import Ensemble, Member
from vidcap.systems.expected_cider import ExpectedCider
from vidcap.systems.neighbours import Neighbours, build_neighbours
from vidcap.systems.splices import Splicer
from vidcap.systems.system import ClipFeatures
from vidcap.text.vocabulary import Vocabulary

WIDTH = 12
DECODING = DecodingSettings(beam=3)
TOPICS = [("dog", "runs"), ("cook", "stirs"), ("band", "plays"), ("car", "turns")]
CENTRES = 3 * np.random.default_rng(0).normal(size=(len(TOPICS), WIDTH))


def video(topic, seed):
    rng = np.random.default_rng(seed)
    return (CENTRES[topic] + rng.normal(size=(2 + seed % 3, WIDTH))).astype(np.float32)


def captions_of(index):
    noun, verb = TOPICS[index % 4]
    return (f"A {noun} {verb} fast.", f"a {noun} {verb} fast at place{index}", f"a {noun} is seen")


CAPTIONS = {f"v{index:02}": captions_of(index) for index in range(16)}
FEATURES = [video(index % 4, index) for index in range(16)]
UNSEEN = [video(topic, 100 + topic) for topic in range(4)]


def index(captions=CAPTIONS, **settings):
    return Neighbours.build(captions, FEATURES, ConsensusSettings(**settings))


def clip(rows):
    return ClipFeatures("clip", {"f": (rows, np.arange(len(rows)))})


def choose(neighbours, models=(), judge=None):
    members = [Member(str(number), each, ["f"]) for number, each in enumerate(models)]
    return Consensus(neighbours, ["f"], members, judge)


def best(consensus, rows):
    return consensus.describe([clip(rows)], DECODING)[0].caption


def model(seed, min_count=1):
    texts = [caption for each in CAPTIONS.values() for caption in each]
    words = Vocabulary.build(texts, TextSettings(min_count=min_count))
    sizes = {"hidden": 8, "embedding": 8, "projection": 8, "max_length": 6}
    settings = CAPTIONERS.validate({"name": "pooled_gru", **sizes})
    torch.manual_seed(seed)
    trained = CaptionerModel(settings, words, {"features": WIDTH})
    trained.network.eval()
    return trained


def obsessed(word):
    """A model that writes one word over and over."""
    trained = model(0)
    trained.network.output_bias.data[trained.tokenizer.tokens.index(word)] = 30
    return trained


@pytest.fixture
def files(tmp_path):
    def write(name, ids, arrays):
        items = [(id, rows, np.arange(len(rows))) for id, rows in zip(ids, arrays, strict=True)]
        write_features(tmp_path / name, items)

    clips = [Clip(id, id, "train", each, id) for id, each in CAPTIONS.items()]
    save_clips(tmp_path / "clips.json", clips)
    write("train.h5", CAPTIONS, FEATURES)
    write("test.h5", "abcd", UNSEEN)
    train = [tmp_path / "train.h5"]
    build_neighbours(tmp_path / "clips.json", train, ConsensusSettings(), tmp_path / "index")
    return tmp_path


@pytest.mark.parametrize("block", [4, 1000])
def test_expected_cider_is_the_weighted_sum_of_scores(monkeypatch, block):
    monkeypatch.setattr("vidcap.systems.expected_cider.BLOCK", block)
    rng = np.random.default_rng(0)

    def sentences(count, words):
        return [tuple(rng.choice(list(words), rng.integers(0, 14))) for _ in range(count)]

    videos = [sentences(rng.integers(1, 5), "abcdefghij") for _ in range(12)]
    candidates = sentences(40, "abcdefxy")
    chosen, weights = np.array([7, 2, 11, 0]), np.array([0.8, 0.4, -0.3, 0.1])
    plain = CiderD({str(number): each for number, each in enumerate(videos)})
    scores = np.stack([plain.score([str(each)] * 40, candidates) for each in chosen], axis=1)
    expected = ExpectedCider(videos).under(chosen, weights)
    np.testing.assert_allclose(expected(candidates), scores @ weights, atol=1e-12)
    assert expected([("x",), ()]).tolist() == [0, 0]


def test_the_discount_weighs_an_ngram_by_the_videos_that_have_it():
    videos = [[("dog",)], [("dog",)], [("dog",)], [("yak",)]]
    everyone, words = (np.arange(4), np.full(4, 0.25)), [("dog",), ("yak",)]
    plain, discounted = (ExpectedCider(videos, each).under(*everyone)(words) for each in (0, 2))
    np.testing.assert_allclose(discounted / plain, [3 / 5, 1 / 3])


def test_a_splice_has_only_written_trigrams_and_repeats_no_word():
    def splices(*captions):
        written = [tuple(caption.split()) for caption in captions]
        return {" ".join(each) for each in Splicer(written).splices(written)} - set(captions)

    assert splices("one man is cooking rice", "the woman is cooking fish") == {
        "one man is cooking fish",
        "the woman is cooking rice",
    }
    assert splices("one man is cooking", "the woman is singing") == set()
    assert splices("man is driving a car", "a car is shown") == {"a car"}


def test_splicing_finds_a_better_caption_than_any_that_was_written():
    starts = ["a small dog", "a small dog", "a small dog", "my pet", "the hound", "one pup"]
    ends = ["away", "home", "off", "in the park", "in the park", "in the park"]
    dogs = tuple(f"{start} is running {end}" for start, end in zip(starts, ends, strict=True))
    captions = CAPTIONS | dict.fromkeys(["v00", "v04", "v08", "v12"], dogs)
    assert best(choose(index(captions)), UNSEEN[0]) in dogs
    spliced = choose(index(captions, splices=1))
    assert best(spliced, UNSEEN[0]) == "a small dog is running in the park"


def test_nearest_follows_the_video():
    consensus = choose(index())
    assert [best(consensus, rows) for rows in UNSEEN] == [f"a {n} {v} fast" for n, v in TOPICS]


def test_constant_is_the_best_caption_over_all_training_videos(monkeypatch):
    monkeypatch.setattr("vidcap.systems.consensus.BLOCK", 7)
    captions = {**CAPTIONS, "v00": CAPTIONS["v02"], "v01": CAPTIONS["v02"]}
    consensus = choose(index(captions, neighbours=0))
    assert {best(consensus, rows) for rows in UNSEEN} == {"a band plays fast"}


def test_weights_sum_to_one_over_at_most_so_many_neighbours():
    weights = index(neighbours=6).weigh(UNSEEN[1])
    assert len(weights.videos) == 6
    assert weights.values.sum() == pytest.approx(1)
    assert set(weights.videos[:4]) == {1, 5, 9, 13}


def test_bfloat16_hides_no_training_video_and_a_merely_similar_one_stays():
    # One camera's clips: they differ little, so standardising magnifies the rounding.
    rows = (1 + np.random.default_rng(0).normal(0, 0.04, (16, 1, 384))).astype(np.float32)
    rows[15] = rows[5]
    neighbours = Neighbours.build(CAPTIONS, rows, ConsensusSettings())
    rounded = torch.from_numpy(rows[5]).bfloat16().float().numpy()
    assert set(neighbours.weigh(rounded).videos) == set(range(15)) - {5}
    assert len(neighbours.weigh(0.75 * rows[5] + 0.25 * rows[6]).videos) == 16


def test_a_training_video_is_not_its_own_neighbour_even_after_rounding():
    captions = {**CAPTIONS, "v05": ("a purple secret",) * 3}
    neighbours, rows = index(captions, ridge=0.01), FEATURES[5] * np.float32(1.0001)
    assert set(neighbours.weigh(rows).videos) == set(range(16)) - {5}
    assert "secret" not in best(choose(neighbours), rows)
    assert "secret" in best(choose(neighbours), rows + 0.2)


def test_features_that_cannot_be_compared_are_refused():
    with pytest.raises(VidcapError, match="5 wide"):
        best(choose(index()), np.ones((2, 5), np.float32))
    with pytest.raises(VidcapError, match="not finite"):
        index().weigh(UNSEEN[0] * np.nan)


def test_the_samples_share_decides_between_networks_and_neighbours():
    models = [obsessed("car")]
    assert best(choose(index(sample_share=0), models), UNSEEN[0]).startswith("a dog")
    assert best(choose(index(sample_share=1), models), UNSEEN[0]).startswith("car car")


def test_fluency_is_the_beam_score_and_sways_the_choice():
    models = [model(1), model(2)]
    for each in models:
        each.network.output_bias.data[2] = 2  # So that captions end.
    ensemble, batch = Ensemble([Member("", each, ["f"]) for each in models]), [clip(UNSEEN[0])]
    captions, scores = zip(*ensemble.describe(batch, DECODING)[0].best, strict=True)
    fluency = ensemble.fluency(ensemble.encode(batch), [captions])
    np.testing.assert_allclose(fluency, scores, atol=1e-5)
    assert "car" in best(choose(index(sample_share=0, fluency=9), [obsessed("car")]), UNSEEN[0])


def test_a_caption_can_keep_its_case_and_punctuation():
    assert best(choose(index(keep_style=True)), UNSEEN[0]) == "A dog runs fast."


def test_with_no_candidate_videos_only_the_networks_write():
    consensus = choose(index(candidate_videos=0, sample_share=0), [obsessed("car")])
    assert best(consensus, UNSEEN[0]).count("car") >= 5


def test_samples_that_only_vote_are_never_chosen():
    def chosen(**settings):
        consensus = choose(index(sample_share=1, **settings), [obsessed("car")])
        consensus._sample = lambda batch: [["zebra on ice"]]
        return best(consensus, UNSEEN[0])

    assert chosen() == "zebra on ice" != chosen(candidate_samples=False)


def test_grounding_chooses_among_the_best_by_the_videos_own_frames():
    def grounding(captions, frames):
        assert len(captions) == 8
        assert all(each is UNSEEN[0] for each in frames)
        return np.array([0.1 * ("seen" in caption) for caption in captions])

    def chosen(weight):
        return best(Consensus(index(grounding=weight), ["f"], grounding=grounding), UNSEEN[0])

    assert (chosen(1e-3), chosen(99)) == ("a dog runs fast", "a dog is seen")
    with pytest.raises(VidcapError, match="text tower"):
        choose(index(grounding=1))


def test_cident_avoids_what_the_neighbours_do_not_entail():
    class Judge:
        def entailed(self, captions, references, beta):
            return np.array(["runs" not in caption for caption in captions])

    neighbours = index(entailment={"penalty": 9})
    assert best(choose(neighbours, judge=Judge()), UNSEEN[0]) == "a dog is seen"
    with pytest.raises(VidcapError, match="classifier"):
        choose(neighbours)


def test_a_baseline_imports_no_torch(files):
    code = """if True:
        import sys
        from pathlib import Path
        from vidcap.systems.split import SystemFiles, caption_split
        system = SystemFiles(consensus={"neighbours": "index", "features": ["f"]}, decoding={})
        caption_split(system, {"f": Path("test.h5")}, *map(Path, ["captions", "seeds", "details"]))
        sys.exit("torch" in sys.modules)"""
    subprocess.run([sys.executable, "-c", code], cwd=files, check=True)
    assert load_captions(files / "captions")["b"] == "a cook stirs fast"
    assert load_seed_captions(files / "seeds") == {}


def test_a_damaged_index_is_named(files):
    path = files / "index"
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(VidcapError, match="index is damaged"):
        Neighbours.load(path)


def test_among_captions_that_are_about_as_good_the_one_that_says_more_wins():
    captions = dict.fromkeys(CAPTIONS, ("a man is talking", "a man is seen"))
    captions |= {f"v{n:02}": ("a man is talking", "a man is talking of rome") for n in (0, 4)}

    def said(detail):
        (found,) = choose(index(captions, detail=detail)).describe([clip(UNSEEN[0])], DECODING)
        return found.caption

    assert said(0) == said(1e-3) != said(10) == "a man is talking of rome"
