import pytest
import torch

from vidcap.config.training import DecodingSettings
from vidcap.decoding.beam import beam_search
from vidcap.decoding.decoder import Decoder
from vidcap.decoding.sampling import greedy
from vidcap.systems.sentences import _SentenceDecoder, finish


@pytest.mark.parametrize(
    ("text", "cut_off", "most", "expected"),
    [
        ("a man cooks", False, None, "A man cooks."),
        ("A man cooks. He wears a", True, None, "A man cooks."),
        ("A man cooks. He smiles!", True, None, "A man cooks. He smiles!"),
        ("A man cooks. He smiles. He eats.", False, 2, "A man cooks. He smiles."),
        ("It rains. It is wet. It rains. It is wet. It", True, None, "It rains. It is wet."),
        ("A man in a red coat is cooking, while a wom", True, 1, "A man in a red coat is cooking."),
        ("A man is standing next to the fri", True, 1, "A man is standing."),
        ("There is a cat, a cat, a cat, a cat", False, 1, "There is a cat."),
        ("A very, very old car.", False, 1, "A very, very old car."),
        (
            "Dr. J. Lee is in the U.S. Senate. He sits.",
            False,
            1,
            "Dr. J. Lee is in the U.S. Senate.",
        ),
        ('A sign says "Stop. Go back." It is red.', False, 1, 'A sign says "Stop. Go back."'),
        ("It shows: 1. A dog. 2. A cat. 3.", True, None, "It shows: 1. A dog. 2. A cat."),
        ("It costs 1,000,000,000 dollars.", False, 1, "It costs 1,000,000,000 dollars."),
        ('{"animal": "dog"}', False, None, '{"animal": "dog"}'),
        ("Word", True, 1, "Word."),
    ],
)
def test_finishing(text, cut_off, most, expected):
    assert finish(text, cut_off, most) == expected


class Parrot(Decoder):
    """Says its words round and round. Its second choice is to end."""

    videos, slots, max_length = 2, 1, 60

    def __init__(self, text):
        self.words, self.tokenizer = text.split(), self
        self.end = self.start = len(self.words)
        self.banned = torch.zeros(self.end + 1, dtype=torch.bool)

    def decode(self, ids):
        return " ".join(self.words[id] for id in ids if id != self.end)

    def advance(self, token):
        self.hidden = torch.zeros(len(token), 1)
        following = torch.where(token == self.start, 0, (token + 1) % self.end)
        logits = 20.0 * torch.nn.functional.one_hot(following, self.end + 1)
        logits[:, self.end] = 10
        return logits

    def keep(self, rows, slots, cells):
        pass


@pytest.mark.parametrize(
    ("most", "expected"), [(1, "A dog runs."), (2, "A dog runs. It barks."), (None, 12)]
)
def test_decoding_ends_with_the_last_sentence_or_before_a_loop(most, expected):
    parrot = Parrot("A dog runs. It barks.")
    assert len(greedy(parrot).samples(parrot)[0][0].caption.split()) == parrot.max_length
    sampled = greedy(_SentenceDecoder(parrot, most)).samples(parrot)[1][0].caption
    assert (sampled if most else len(sampled.split())) == expected
    searched = beam_search(_SentenceDecoder(parrot, most), DecodingSettings(beam=2)).ranked(parrot)
    assert searched[1][0].caption == sampled
