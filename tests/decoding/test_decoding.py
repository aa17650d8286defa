"""Searches, on models whose probabilities are known."""

import itertools
import math
from collections import Counter

import pytest
import torch

from tests.training.toy import ARCHITECTURES, small
from vidcap.config.captioners import CaptionerSettings
from vidcap.config.text import TextSettings
from vidcap.config.training import DecodingSettings
from vidcap.decoding.beam import beam_search
from vidcap.decoding.decoder import NO_TOKEN, Mixture
from vidcap.decoding.sampling import greedy, sample
from vidcap.models.base import Captioner, Step
from vidcap.models.captioner_model import CaptionerModel
from vidcap.models.memory import Memory
from vidcap.text.vocabulary import END, SPECIALS, START, UNKNOWN, Vocabulary
from vidcap.training.conformance import example

WORDS, LONGEST = 7, 4


class Table(Captioner):
    """Logits for each video, word before last, and last word."""

    def __init__(self, table):
        settings = CaptionerSettings(name="table", hidden=1, embedding=1, max_length=LONGEST)
        super().__init__(settings, {}, WORDS)
        self.table = table
        self.rows = []

    def encode(self, inputs):
        return Memory({"video": torch.arange(len(self.table))})

    def start(self, memory):
        return {"before": torch.full_like(memory.owners, START)}

    def step(self, memory, state, token):
        self.rows.append(len(token))
        return Step(self.table[memory.each("video"), state["before"], token], {"before": token})

    def logits(self, hidden):
        return hidden


def random_table(seed, videos=6):
    generator = torch.Generator().manual_seed(seed)
    return Table(2 * torch.randn(videos, WORDS, WORDS, WORDS, generator=generator))


def constant(probabilities):
    return Table(torch.tensor(probabilities).log().expand(1, WORDS, WORDS, WORDS))


def decoder(*tables, slots=1):
    settings, words = small("pooled_gru"), Vocabulary([*SPECIALS, *"abc"], TextSettings())
    members = []
    for table in tables:
        with torch.random.fork_rng():
            model = CaptionerModel(settings, words, {"features": 1})
        model.network = table
        members.append(model.decoder(model.encode({}), slots))
    return Mixture(members)


def unpadded(row):
    return tuple(row[row != NO_TOKEN].tolist())


@pytest.mark.parametrize("length_penalty", [0, 0.7, 1])
@pytest.mark.parametrize("size", [1, 2])
def test_a_wide_beam_ranks_every_caption_as_exhaustive_search_does(size, length_penalty):
    models = [random_table(seed) for seed in range(size)]
    mean = torch.stack([model.table.softmax(dim=3) for model in models]).mean(dim=0).tolist()
    captions = [
        (*words, END)[:LONGEST]
        for length in range(1, LONGEST + 1)
        for words in itertools.product(range(4, WORDS), repeat=length)
    ]
    beams = beam_search(decoder(*models), DecodingSettings(beam=150, length_penalty=length_penalty))
    for table, tokens, scores in zip(mean, *beams, strict=True):
        expected = {}
        for caption in captions:
            triples = zip((START, START, *caption), (START, *caption), caption, strict=False)
            total = sum(math.log(table[a][b][c]) for a, b, c in triples)
            expected[caption] = total / len(caption) ** length_penalty
        real = scores.isfinite()
        found = dict(zip(map(unpadded, tokens[real]), scores[real].tolist(), strict=True))
        assert found == pytest.approx(expected, abs=1e-4)
        assert unpadded(tokens[0]) == max(expected, key=expected.get)


@pytest.mark.parametrize("size", [1, 2, 3])
def test_no_repeat_ngram_removes_the_captions_that_repeat_and_no_others(size):
    def found(**settings):
        beams = beam_search(decoder(random_table(0, 1)), DecodingSettings(beam=150, **settings))
        return [unpadded(row) for row in beams.tokens[beams.scores.isfinite()]]

    def repeats(caption):
        ngrams = [caption[at : at + size] for at in range(len(caption) - size + 1)]
        return len(set(ngrams)) < len(ngrams)

    assert any(map(repeats, found()))
    assert found(no_repeat_ngram=size) == [each for each in found() if not repeats(each)]


def test_beam_1_is_greedy():
    tables = (random_table(0, videos=30), random_table(1, videos=30))
    narrow = beam_search(decoder(*tables), DecodingSettings(beam=1)).tokens[:, 0]
    assert list(map(unpadded, narrow)) == list(map(unpadded, greedy(decoder(*tables)).tokens))


def test_an_ensemble_averages_probabilities_not_their_logarithms():
    first, second = (
        constant([0, 0, 0, 0, 0.9, 0.099, 0.001]),
        constant([0, 0, 0, 0, 1e-4, 0.4, 0.6]),
    )
    beams = beam_search(decoder(first, second), DecodingSettings())
    assert unpadded(beams.tokens[0, 0]) == (4, 4, 4, 4)  # The mean logarithm prefers 5.
    assert beams.scores[0, 0].item() == pytest.approx(math.log(0.45), abs=1e-3)


def test_no_search_writes_a_special_token_or_nothing():
    torch.manual_seed(0)
    table = constant([0.25, 0.25, 0.2, 0.27, 0.01, 0.01, 0.01])
    beams = beam_search(decoder(table), DecodingSettings()).tokens[0]
    for row in [*beams, *greedy(decoder(table)).tokens, *sample(decoder(table, slots=200)).tokens]:
        caption = unpadded(row)
        assert caption == tuple(row[: len(caption)].tolist())
        assert caption[0] > UNKNOWN
        assert min(caption[:-1]) > UNKNOWN
        assert caption[-1] not in (START, UNKNOWN)


def test_samples_follow_the_probabilities_of_the_allowed_words():
    torch.manual_seed(0)
    rollout = sample(decoder(constant([0, 0, 0.3, 0.2, 0.3, 0.15, 0.05]), slots=5000))
    shares = {word: n / 5000 for word, n in Counter(rollout.tokens[:, 0].tolist()).items()}
    assert shares == pytest.approx({4: 0.6, 5: 0.3, 6: 0.1}, abs=0.02)
    ends = rollout.tokens[:, 1] == END
    assert ends.float().mean() == pytest.approx(0.3 / 0.8, abs=0.02)
    assert rollout.log_probs[ends, 1].exp().tolist() == pytest.approx([0.3 / 0.8] * ends.sum())


def test_sampled_alike_a_video_gets_what_it_would_get_alone():
    def drawn(table, alike=True):
        generator = torch.Generator().manual_seed(3)
        rollout = sample(decoder(Table(table), slots=5), generator, alike=alike)
        return list(map(unpadded, rollout.tokens))

    table = random_table(0).table
    alone = [caption for video in table for caption in drawn(video[None])]
    assert drawn(table) == alone != drawn(table, alike=False)


def test_finished_captions_and_videos_cost_nothing():
    torch.manual_seed(0)
    model = random_table(0, videos=40)
    model.table[:20, :, :, END] += 20
    rollout = sample(decoder(model, slots=3))
    assert sum(model.rows) == rollout.mask.sum()
    model.rows.clear()
    beam_search(decoder(model), DecodingSettings(beam=2))
    assert model.rows[:2] == [40, 80]
    assert model.rows[2] <= 40


@pytest.mark.parametrize("name", ARCHITECTURES)
def test_a_gpu_which_keeps_finished_captions_finds_the_same(name):
    model, inputs = example(small(name))
    model.network.output_weight.data *= 8
    model.network.output_bias.data[END] += 0.5

    def search(drops_finished):
        first, second = (model.decoder(model.encode(inputs)) for _ in range(2))
        first.drops_finished = second.drops_finished = drops_finished
        beams, rollout = beam_search(first, DecodingSettings(beam=3)), greedy(second)
        return *beams, rollout.log_probs.sum(dim=1), rollout.hidden.sum(dim=1), rollout.mask.sum(1)

    torch.testing.assert_close(search(False), search(True))
