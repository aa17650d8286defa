"""The tokens that a captioner reads and writes, and their ids."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import takewhile
from pathlib import Path
from typing import Any, Self

from vidcap.config.text import TextSettings
from vidcap.errors import VidcapError
from vidcap.files.formats import Format, damaged
from vidcap.text.bpe import WORD_START, Bpe, Merge, join_pieces, learn_merges
from vidcap.text.detokenize import ptb_text
from vidcap.text.moses import moses_text, moses_tokens
from vidcap.text.tokenize import ptb_tokens

PAD, START, END, UNKNOWN = 0, 1, 2, 3
SPECIALS = ("<pad>", "<start>", "<end>", "<unk>")
_TOKENIZERS = {"ptb": (ptb_tokens, ptb_text), "moses": (moses_tokens, moses_text)}
_VOCABULARY = Format("vocabulary", 1)


class Vocabulary:
    """The special tokens, then words or, under BPE, pieces of words."""

    end = END

    def __init__(
        self, tokens: Sequence[str], settings: TextSettings, merges: Sequence[Merge] = ()
    ) -> None:
        self.tokens = tuple(tokens)
        self.settings = settings
        self.merges = tuple(merges)
        self._words, self._text = _TOKENIZERS[settings.tokenizer]
        self._bpe = Bpe(merges) if settings.bpe_merges else None
        # A caption that spells out "<end>" must not end there.
        self._ids = {token: index for index, token in enumerate(tokens) if index > UNKNOWN}

    @classmethod
    def build(cls, captions: Iterable[str], settings: TextSettings) -> Self:
        """Words seen `min_count` times; under BPE, every character and every merged piece."""
        tokenize, _ = _TOKENIZERS[settings.tokenizer]
        words = [word for caption in captions for word in tokenize(caption)]
        if not words:
            raise VidcapError("The training captions hold no words. Check the annotations.")
        merges = []
        if settings.bpe_merges:
            merges = learn_merges(words, settings.bpe_merges, settings.min_count)
            tokens = [*sorted({WORD_START, *"".join(set(words))}), *map("".join, merges)]
        elif not (tokens := _frequent(words, settings.min_count)):
            raise VidcapError(
                f"No word occurs {settings.min_count} times in the training captions. "
                "Lower text.min_count, or add captions."
            )
        return cls(list(dict.fromkeys([*SPECIALS, *tokens])), settings, merges)

    def grown(self, captions: Iterable[str], min_count: int) -> Self:
        """Add the new words, keeping old ids. BPE keeps its merges, and lacks only characters."""
        found = [token for caption in captions for token in self.split(caption)]
        tokens = dict.fromkeys([*self.tokens, *_frequent(found, min_count)])
        return type(self)(list(tokens), self.settings, self.merges)

    def split(self, caption: str) -> list[str]:
        words = self._words(caption)
        return self._bpe.split(words) if self._bpe else words

    def encode(self, caption: str) -> list[int]:
        """Ids without START or END."""
        return [self._ids.get(token, UNKNOWN) for token in self.split(caption)]

    def decode(self, ids: Iterable[int]) -> str:
        """The caption up to the first END, as a person would write it."""
        kept = takewhile(lambda index: index != END, ids)
        tokens = [self.tokens[index] for index in kept if index > END]
        return self._text(join_pieces(tokens) if self._bpe else tokens)

    def pieces(self, ids: Iterable[int]) -> list[str]:
        return [self.tokens[index] for index in ids]

    def unknown_cost(self, caption: str) -> float:
        """The unknown token stands for many words, and a caption has only one of them."""
        return self.encode(caption).count(UNKNOWN) * math.log(len(self))

    def __len__(self) -> int:
        return len(self.tokens)

    def __eq__(self, other: object) -> bool:
        """Equal vocabularies turn text into the same ids, whatever thresholds built them."""
        return isinstance(other, Vocabulary) and self._identity() == other._identity()

    def __hash__(self) -> int:
        return hash(self._identity())

    def _identity(self) -> tuple[object, ...]:
        return self.settings.tokenizer, self.tokens, self.merges

    def to_dict(self) -> dict[str, Any]:
        return {
            "settings": self.settings.model_dump(),
            "tokens": list(self.tokens),
            "merges": [list(merge) for merge in self.merges],
        }

    @classmethod
    def from_dict(cls, content: Mapping[str, Any]) -> Self:
        if tuple(content["tokens"][: len(SPECIALS)]) != SPECIALS:
            raise ValueError("the special tokens are missing")
        merges = [(left, right) for left, right in content["merges"]]
        return cls(content["tokens"], TextSettings.model_validate(content["settings"]), merges)

    def save(self, path: Path) -> None:
        _VOCABULARY.write(path, self.to_dict())

    @classmethod
    def load(cls, path: Path) -> Self:
        try:
            return cls.from_dict(_VOCABULARY.read(path))
        except (KeyError, TypeError, ValueError) as error:
            raise damaged(path, repr(error)) from error


def _frequent(tokens: Iterable[str], min_count: int) -> list[str]:
    """The commonest first, and ties by spelling, so that the captions' order does not matter."""
    counts = Counter(tokens)
    kept = (token for token, count in counts.items() if count >= min_count)
    return sorted(kept, key=lambda token: (-counts[token], token))
