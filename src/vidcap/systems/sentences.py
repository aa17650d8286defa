"""Holding a chat model to finished sentences: it may ramble, loop, or run out of tokens."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import cast

import torch
from torch import Tensor

from vidcap.config.training import DecodingSettings
from vidcap.decoding.decoder import Decoder, Mixture
from vidcap.models.memory import Memory
from vidcap.models.vlm_text import Chat
from vidcap.systems.ensemble import Ensemble, Member
from vidcap.systems.system import ClipFeatures, Description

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

    def __init__(self, member: Member, most: int | None, as_written: bool = False) -> None:
        """`as_written` changes nothing but the length: a list or JSON has to repeat itself."""
        super().__init__([member])
        self._most, self._as_written = most, as_written
        limit = member.model.settings.max_length
        self.tokenizer = self._texts = _Finishing(
            cast(Chat, self.tokenizer), limit, most, as_written
        )

    def describe(
        self, batch: Sequence[ClipFeatures], decoding: DecodingSettings, detailed: bool = False
    ) -> list[Description]:
        self._texts.cut_off.clear()
        doubt = f"the answer was cut off at {self._texts.max_length} tokens"
        found = super().describe(batch, decoding, detailed)
        return [replace(d, doubt=doubt) if d.caption in self._texts.cut_off else d for d in found]

    def _decoder(self, memories: Sequence[Memory], slots: int = 1) -> Mixture:
        inner = super()._decoder(memories, slots)
        return Mixture([_SentenceDecoder(inner, self._most, self._as_written)])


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
    return text[:1].upper() + text[1:] if text.partition(" ")[0].islower() else text  # Not iPhone.


@dataclass(frozen=True)
class _Finishing:
    """A `Tokenizer` whose texts are finished."""

    plain: Chat
    max_length: int
    most: int | None
    as_written: bool
    cut_off: set[str] = field(default_factory=set)  # Of those that were kept as written.

    @property
    def end(self) -> int:
        return self.plain.end

    def encode(self, caption: str) -> list[int]:
        return self.plain.encode(caption)

    def decode(self, ids: Iterable[int]) -> str:
        ids = list(ids)
        if self.as_written:
            text = self.plain.verbatim(ids)
            self.cut_off.update([text] * (len(ids) >= self.max_length))
            return text
        return finish(self.plain.decode(ids), len(ids) >= self.max_length, self.most)

    def pieces(self, ids: Iterable[int]) -> list[str]:
        return self.plain.pieces(ids)

    def unknown_cost(self, caption: str) -> float:
        return self.plain.unknown_cost(caption)


class _SentenceDecoder(Decoder):
    """Never repeats itself at length, and ends where it would begin one sentence too many."""

    def __init__(self, inner: Decoder, most: int | None, may_repeat: bool = False) -> None:
        self._inner, self._most, self._may_repeat = inner, most, may_repeat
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
            elif not self._may_repeat:
                runs = (ids[at : at + _REPEAT] for at in range(len(ids) - _REPEAT + 1))
                logits[
                    row, [run[-1] for run in runs if run[:-1] == ids[1 - _REPEAT :]]
                ] = -torch.inf
        return logits

    def keep(self, rows: Tensor, slots: int, cells: Tensor) -> None:
        self._inner.keep(rows, slots, cells)
        self._written = self._written and [self._written[row] for row in rows.tolist()]
