"""A pretrained model's text: its prompt around the frames, and captions as its answers."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from itertools import groupby
from typing import Any

import torch
from torch import Tensor

from vidcap.errors import VidcapError
from vidcap.features.vlm import Family

HINTED = "It may show: {hints}. {prompt}"
_QUESTION = "vidcapquestion"


@dataclass(frozen=True)
class Prompt:
    tokens: Tensor  # (length,), with a placeholder for each visual token
    positions: Tensor  # (axes, length)


class Chat:
    """A `Tokenizer` that keeps case and punctuation. Those of one model are equal."""

    def __init__(self, name: str, model: Any, family: Family) -> None:
        self._name, self._model, self._family = name, model, family
        self._tokenizer = tokenizer = family.processor.tokenizer
        self._special = {id for id, each in tokenizer.added_tokens_decoder.items() if each.special}
        self.prompt = lru_cache(256)(self._prompt)

        question = {"role": "user", "content": [{"type": "text", "text": "?"}]}
        answer = {"role": "assistant", "content": [{"type": "text", "text": "ANSWER"}]}
        asked = family.processor.apply_chat_template([question], add_generation_prompt=True)
        answered = family.processor.apply_chat_template([question, answer])
        after = tokenizer.encode(answered.partition("ANSWER")[2], add_special_tokens=False)
        if not (ends := [id for id in after if id in self._special]):
            raise VidcapError(
                f"The chat template of {name} ends an answer with no special token, so a caption "
                "could not end. Name another model."
            )
        self.end: int = ends[0]
        self.start = int(self.prompt(1, "?").tokens[-1])  # The last of every prompt.
        self._space = "" if asked[-1].isspace() else " "

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Chat) and self._name == other._name

    def __hash__(self) -> int:
        return hash(self._name)

    def encode(self, caption: str) -> list[int]:
        return self._plain(self._space + " ".join(caption.split()))

    def decode(self, ids: Iterable[int]) -> str:
        return " ".join(self.verbatim(ids).split())

    def verbatim(self, ids: Iterable[int]) -> str:
        """With its line breaks and indents."""
        return str(self._tokenizer.decode(list(ids), clean_up_tokenization_spaces=False)).strip()

    def pieces(self, ids: Iterable[int]) -> list[str]:
        return [self._tokenizer.decode([id]) for id in ids]

    def unknown_cost(self, caption: str) -> float:
        return 0.0

    def banned(self, outputs: int) -> Tensor:
        """The special tokens but the end, and any outputs that stand for no token."""
        banned = torch.arange(outputs) >= len(self._tokenizer)
        banned[[id for id in self._special - {self.end} if id < outputs]] = True
        return banned

    def _prompt(self, frames: int, text: str) -> Prompt:
        """As the model's own processor lays it out. It would obey a "<video>" in the text, so it
        is given a stand-in."""
        blank = torch.zeros(3, self._family.size, self._family.size, dtype=torch.uint8)
        inputs = self._family.process([blank] * frames, _QUESTION)
        ids, positions, first = (
            inputs["input_ids"][0],
            self._family.positions(self._model, inputs),
            0,
        )
        for _, group in groupby(ids.tolist(), self._special.__contains__):
            around = self._tokenizer.decode(run := [*group], clean_up_tokenization_spaces=False)
            if _QUESTION in around:
                own = ids.new_tensor(self._plain(around.replace(_QUESTION, text)))
                tokens = torch.cat([ids[:first], own, ids[first + len(run) :]])
                # No frame comes after the text, so from there on each token is one step further.
                rest = positions[:, first, None] + torch.arange(len(tokens) - first)
                return Prompt(tokens, torch.cat([positions[:, :first], rest], dim=1))
            first += len(run)
        raise VidcapError(
            f"The chat template of {self._name} drops the prompt. Name another model."
        )

    def _plain(self, text: str) -> list[int]:
        """A text that holds "<image>" means those seven characters."""
        encode = self._tokenizer.encode
        return list(encode(text, add_special_tokens=False, split_special_tokens=True))
