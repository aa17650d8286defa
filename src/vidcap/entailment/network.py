"""A small entailment network: attend, compare, aggregate (Parikh et al. 2016).

It has thousands of labels to learn from, not half a million, so it is given what it would
otherwise have to learn: which words match, and which are alike.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from zlib import crc32

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor, nn

from vidcap.corpus.clips import Clip
from vidcap.entailment.nli import NliModel
from vidcap.entailment.text import Pair, normalise, stem
from vidcap.loop.masked import Masked, move, pad

MOST_WORDS = 48  # Of a sentence.
# A word is its row in the lexicon (0 if it has none), and hashes by which any word can be matched.
ROW, FORM, STEM = range(3)
MEANING, TOPIC = 128, 64  # The widths of a word's two fixed vectors.
WIDTH = 48
DROPOUT = 0.2
LIKENESSES = 7
_NEVER = -1e4


@dataclass(frozen=True)
class Pairs:
    premises: Masked  # (B, P, 3)
    hypotheses: Masked  # (B, H, 3)
    support: torch.Tensor  # (B, H): the share of all the video's references that have the word

    def to(self, device: torch.device) -> "Pairs":
        return Pairs(
            self.premises.to(device), self.hypotheses.to(device), move(self.support, device)
        )


class Lexicon:
    def __init__(self, words: Sequence[str]) -> None:
        self.words = tuple(words)
        self._rows = {word: row for row, word in enumerate(words, start=1)}
        self._sentence = lru_cache(maxsize=2**16)(self._encode_sentence)

    def encode(self, pairs: Sequence[Pair], references: Sequence[Sequence[str]]) -> Pairs:
        """`references` are those of each pair's video."""
        support = []
        for (_, hypothesis), texts in zip(pairs, references, strict=True):
            counts = _stem_counts(tuple(texts))
            words = hypothesis.split()[:MOST_WORDS]
            support.append(np.array([counts[stem(word)] / len(texts) for word in words], "float32"))
        return Pairs(
            pad([self._sentence(premise) for premise, _ in pairs]),
            pad([self._sentence(hypothesis) for _, hypothesis in pairs]),
            pad(support).values,
        )

    def _encode_sentence(self, sentence: str) -> NDArray[np.int64]:
        return np.array(
            [
                (self._rows.get(word, 0), crc32(word.encode()), crc32(stem(word).encode()))
                for word in sentence.split()[:MOST_WORDS]
            ]
        )


@lru_cache(maxsize=2**13)
def _stem_counts(references: tuple[str, ...]) -> Counter[str]:
    return Counter(word for text in references for word in set(map(stem, normalise(text).split())))


class Window(nn.Linear):
    """A layer over each position and its two neighbours."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(3 * inputs, outputs)

    def over(self, rows: Tensor, mask: Tensor) -> Tensor:
        padded = F.pad(rows * mask[..., None], (0, 0, 1, 1))
        return F.gelu(self(torch.cat([padded[:, :-2], padded[:, 1:-1], padded[:, 2:]], dim=2)))


class EntailmentNetwork(nn.Module):
    vectors: Tensor  # (words + 1, MEANING + TOPIC), with zeros in row 0

    def __init__(self, vectors: Tensor) -> None:
        super().__init__()
        self.register_buffer("vectors", vectors)
        self.project = nn.Linear(MEANING + TOPIC, WIDTH)
        self.context = Window(WIDTH, WIDTH)
        self.query = nn.Linear(WIDTH, WIDTH)
        self.affinity = nn.Parameter(torch.ones(LIKENESSES))
        self.evidence = nn.Linear(2 * LIKENESSES + 4, WIDTH)
        self.compare = nn.Linear(4 * WIDTH, WIDTH)
        self.phrases = Window(WIDTH, WIDTH)
        self.cost = nn.Linear(WIDTH, 1)
        self.leftover = nn.Linear(WIDTH + LIKENESSES, WIDTH)
        self.aggregate = nn.Sequential(
            nn.Linear(3 * WIDTH + 1, WIDTH), nn.GELU(), nn.Linear(WIDTH, 1)
        )
        self.dropout = nn.Dropout(DROPOUT)

    def forward(self, pairs: Pairs) -> Tensor:
        """The log-odds that each premise entails its hypothesis."""
        given, claimed = pairs.premises.mask, pairs.hypotheses.mask  # (B, P), (B, H)
        premise, hypothesis = self.read(pairs.premises), self.read(pairs.hypotheses)
        alike = self.likenesses(pairs)  # (B, H, P, LIKENESSES)

        # Attend: each word of the hypothesis looks for its counterpart in the premise.
        scores = self.query(hypothesis) @ premise.mT / WIDTH**0.5 + alike @ (2 * self.affinity)
        attention = scores.masked_fill(~given[:, None], _NEVER).softmax(dim=2)  # (B, H, P)
        aligned = attention @ premise  # (B, H, WIDTH)

        # Compare.
        place = (attention * torch.arange(given.shape[1], device=given.device)).sum(2)  # (B, H)
        jump = place.diff(dim=1, prepend=place[:, :1] - 1) - 1  # 0 where word order is kept
        rest = [jump.tanh(), (jump.abs() / 4).tanh(), pairs.support.sqrt(), pairs.support > 0]
        facts = [alike.amax(2), (attention[..., None] * alike).sum(2), torch.stack(rest, dim=2)]
        evidence = self.evidence(torch.cat(facts, dim=2))
        both = [hypothesis, aligned, hypothesis * aligned, hypothesis * evidence]
        compared = F.gelu(self.compare(self.dropout(torch.cat(both, dim=2))) + evidence)
        compared = compared + self.phrases.over(compared, claimed)  # (B, H, WIDTH)

        # Aggregate. One unsupported word is enough to undo an entailment, so their costs add up.
        cost = (F.softplus(self.cost(compared) - 1)[..., 0] * claimed).sum(1, keepdim=True)
        unused = F.gelu(self.leftover(torch.cat([premise, alike.amax(1)], dim=2)))  # (B, P, WIDTH)
        mean = Masked(compared, claimed).mean()
        pooled = [_largest(compared, claimed), mean, _largest(unused, given), cost.log1p()]
        odds: Tensor = 4 + self.aggregate(torch.cat(pooled, dim=1)) - 4 * cost.log1p()
        return odds[:, 0]

    def read(self, sentences: Masked) -> Tensor:
        words = self.dropout(self.project(4 * self.vectors[sentences.values[..., ROW]]))
        read: Tensor = words + self.context.over(words, sentences.mask)
        return read  # (B, T, WIDTH)

    def likenesses(self, pairs: Pairs) -> Tensor:
        """How alike each word of the hypothesis is to each word of the premise; 0 for padding."""
        ours, theirs = pairs.hypotheses.values, pairs.premises.values
        real = pairs.hypotheses.mask[:, :, None] & pairs.premises.mask[:, None]  # (B, H, P)
        form, stem = ((ours[:, :, None, i] == theirs[:, None, :, i]) & real for i in (FORM, STEM))
        meaning, topic = (
            (a @ b.mT).clamp(min=0).masked_fill(form, 1)
            for a, b in zip(
                self.vectors[ours[..., ROW]].split([MEANING, TOPIC], dim=2),
                self.vectors[theirs[..., ROW]].split([MEANING, TOPIC], dim=2),
                strict=True,
            )
        )
        matched = F.pad(stem.float(), (1, 1, 1, 1))
        before, after = matched[:, :-2, :-2] * real, matched[:, 2:, 2:] * real
        return torch.stack(
            [form, stem, meaning, topic, before * stem, after * stem, before * after], 3
        )


def _largest(rows: Tensor, mask: Tensor) -> Tensor:
    return rows.masked_fill(~mask[..., None], _NEVER).amax(1)


def word_vectors(words: Sequence[str], clips: Sequence[Clip], teacher: NliModel) -> Tensor:
    """Two unit vectors for each word, after a row of zeros for padding and unknown words."""
    vectors = torch.cat([_meanings(words, teacher), _topics(words, clips)], dim=1)
    return F.pad(vectors, (0, 0, 1, 0))


def _meanings(words: Sequence[str], teacher: NliModel) -> Tensor:
    """The teacher's own embeddings, averaged over a word's pieces, on their principal axes."""
    table = teacher.network.get_input_embeddings().weight.detach().cpu()
    pieces = teacher.tokenizer([f" {word}" for word in words], add_special_tokens=False)
    sums = torch.stack([table[ids].sum(0) for ids in pieces["input_ids"]])
    vectors = F.normalize(sums)
    return _reduced(vectors - vectors.mean(0), MEANING)


def _topics(words: Sequence[str], clips: Sequence[Clip]) -> Tensor:
    """Latent semantic analysis: words that describe the same videos are often paraphrases."""
    rows = {key: row for row, key in enumerate(dict.fromkeys(map(stem, words)))}
    places = [
        (rows[stem(word)], column)
        for column, clip in enumerate(clips)
        for caption in clip.captions
        for word in normalise(caption).split()
    ]
    with torch.sparse.check_sparse_tensor_invariants():
        counts = torch.sparse_coo_tensor(
            torch.tensor(places).T, torch.ones(len(places)), (len(rows), len(clips))
        ).coalesce()
        row, weight = counts.indices()[0], counts.values().log1p()
        # Between raw counts, where the commonest words would take every axis, and unit rows,
        # where the rarest would.
        mass = torch.zeros(len(rows)).index_add(0, row, weight**2)
        counts.values().copy_(weight / mass[row] ** 0.35)
        return _reduced(counts, TOPIC)[[rows[stem(word)] for word in words]]


def _reduced(matrix: Tensor, width: int) -> Tensor:
    left, singular, _ = torch.svd_lowrank(matrix, min(width, *matrix.shape), niter=4)
    return F.pad(F.normalize(left * singular.sqrt()), (0, width - len(singular)))
