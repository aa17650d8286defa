"""Byte-pair encoding (Sennrich et al. 2016), within words."""

import json
from collections.abc import Iterable, Sequence

# Opens a word's first piece. The library's own word markers make its ties fall at random.
WORD_START = " "
_UNMERGED = "\n"  # Stands for one character that no merge uses.

Merge = tuple[str, str]


def learn_merges(words: Sequence[str], merges: int, min_count: int) -> list[Merge]:
    """The first `merges` merges, or fewer if no pair that is left occurs `min_count` times."""
    from tokenizers import Tokenizer, models, trainers

    alphabet = {WORD_START, *"".join(set(words))}
    trainer = trainers.BpeTrainer(
        vocab_size=len(alphabet) + merges, min_frequency=min_count, show_progress=False
    )
    tokenizer = Tokenizer(models.BPE())
    tokenizer.train_from_iterator((WORD_START + word for word in words), trainer)
    learnt = json.loads(tokenizer.to_str())["model"]["merges"]
    return [(left, right) for left, right in learnt[:merges]]


class Bpe:
    def __init__(self, merges: Sequence[Merge]) -> None:
        from tokenizers import models

        symbols = {_UNMERGED}.union(*((left, right, left + right) for left, right in merges))
        ids = {symbol: index for index, symbol in enumerate(sorted(symbols))}
        self._model = models.BPE(ids, list(merges), unk_token=_UNMERGED)
        self._known: dict[str, list[str]] = {}

    def split(self, words: Iterable[str]) -> list[str]:
        return [piece for word in words for piece in self._known.get(word) or self._pieces(word)]

    def _pieces(self, word: str) -> list[str]:
        rest, pieces = WORD_START + word, []
        for token in self._model.tokenize(rest):
            pieces.append(rest[: len(token.value)])
            rest = rest[len(token.value) :]
        self._known[word] = pieces
        return pieces


def join_pieces(pieces: Iterable[str]) -> list[str]:
    return "".join(pieces).split()
