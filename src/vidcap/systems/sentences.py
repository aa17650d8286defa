"""Holding a chat model to finished sentences: it may ramble, loop, or run out of tokens."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from vidcap.decoding.decoder import Decoder, Mixture, Tokenizer
from vidcap.models.memory import Memory
from vidcap.systems.ensemble import Ensemble, Member

_REPEAT = 8  # No run of this many tokens is written twice. Shorter ones recur in good prose.
_CLOSERS = "\"'\N{RIGHT DOUBLE QUOTATION MARK}\N{RIGHT SINGLE QUOTATION MARK})*"
_ABBREVIATION = re.compile(r"([A-Za-z]\.)+|(Mrs?|Ms|Dr|Prof|St|Mt|Jr|Sr|No|vs)\.")
_STUTTER = re.compile(r"\b([^\W\d]+(?:\W+\w+){0,7}?)(?:\W+\1\b){2,}", re.IGNORECASE)
_CLAUSE = re.compile(r"[,;:] | (?:and|while|with|which|who|that|as|but) ")
_DANGLING = re.compile(
    r"(\W+(a|an|the|and|or|but|of|in|on|at|to|for|from|by|with|as|while|that|which|who|is|are"
    r"|his|her|its|their|next|near|into|over|under|behind))*\W*$"
)


class Sentences(Ensemble):
    """One model, whose captions and samples are at most `most` whole sentences."""

    def __init__(self, member: Member, most: int | None) -> None:
        super().__init__([member])
        self.tokenizer = _Finishing(self.tokenizer, member.model.settings.max_length, most)
        self._most = most

    def _decoder(self, memories: Sequence[Memory], slots: int = 1) -> Mixture:
        return Mixture([_SentenceDecoder(super()._decoder(memories, slots), self._most)])


def split(text: str) -> tuple[list[str], str]:
    """The finished sentences, and what follows them."""
    sentences, begun, words = list[str](), "", text.split()
    for word, following in zip(words, [*words[1:], ""], strict=False):
        begun = f"{begun} {word}".lstrip()
        stops = word.rstrip(_CLOSERS).endswith((".", "!", "?")) and not following[:1].islower()
        is_marker = _ABBREVIATION.fullmatch(word) or re.search(r"(^|: )\d+\.$", begun)
        if stops and not is_marker and begun.count('"') % 2 == 0:
            sentences, begun = [*sentences, begun], ""
    return sentences, begun


def finish(text: str, cut_off: bool, most: int | None = None) -> str:
    """At most `most` whole sentences, none of them twice."""
    sentences, rest = split(_STUTTER.sub(r"\1", text))
    if rest and not cut_off:
        sentences.append(rest if rest.endswith((".", "]", "}")) else rest.rstrip(",;:") + ".")
    elif not sentences:  # Go back to where its last clause began.
        ends = [match.start() for match in _CLAUSE.finditer(rest) if match.start() > len(rest) / 4]
        kept = _DANGLING.sub("", rest[: ends[-1]] if ends else rest.rpartition(" ")[0]) or rest
        sentences.append(kept + ('."' if kept.count('"') % 2 else "."))
    text = " ".join([*dict.fromkeys(sentences)][:most])
    return text[:1].upper() + text[1:]


@dataclass(frozen=True)
class _Finishing:
    """A `Tokenizer` whose texts are finished."""

    plain: Tokenizer
    max_length: int
    most: int | None

    @property
    def end(self) -> int:
        return self.plain.end

    def encode(self, caption: str) -> list[int]:
        return self.plain.encode(caption)

    def decode(self, ids: Iterable[int]) -> str:
        ids = list(ids)
        return finish(self.plain.decode(ids), len(ids) >= self.max_length, self.most)

    def pieces(self, ids: Iterable[int]) -> list[str]:
        return self.plain.pieces(ids)

    def unknown_cost(self, caption: str) -> float:
        return self.plain.unknown_cost(caption)


class _SentenceDecoder(Decoder):
    """Never repeats itself at length, and ends where it would begin one sentence too many."""

    def __init__(self, inner: Decoder, most: int | None) -> None:
        self._inner, self._most = inner, most
        self.tokenizer, self.start, self.banned = inner.tokenizer, inner.start, inner.banned
        self.videos, self.slots, self.max_length = inner.videos, inner.slots, inner.max_length
        self._written: list[list[int]] | None = None

    def advance(self, token: Tensor) -> Tensor:
        logits, self.hidden = self._inner.advance(token), self._inner.hidden
        if self._written is None:
            self._written = [[] for _ in token]
            return logits
        self._written = [[*ids, id] for ids, id in zip(self._written, token.tolist(), strict=True)]
        likeliest = logits.argmax(dim=1).tolist()
        for row, ids in enumerate(self._written):
            sentences, rest = split(self.tokenizer.decode([*ids, likeliest[row]]))
            if self._most and len(sentences) + bool(rest) > self._most:
                logits[row] = -torch.inf
                logits[row, self.tokenizer.end] = 0
            else:
                runs = (ids[at : at + _REPEAT] for at in range(len(ids) - _REPEAT + 1))
                logits[
                    row, [run[-1] for run in runs if run[:-1] == ids[1 - _REPEAT :]]
                ] = -torch.inf
        return logits

    def keep(self, rows: Tensor, slots: int, cells: Tensor) -> None:
        self._inner.keep(rows, slots, cells)
        self._written = self._written and [self._written[row] for row in rows.tolist()]
