"""A pretrained model's text: its prompt around the frames, and captions as its answers."""

from collections.abc import Iterable, Sequence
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

        picture = {"type": "video" if family.as_video else "image"}  # It may decide the template.
        question = {"role": "user", "content": [picture, {"type": "text", "text": _QUESTION}]}
        answer = {"role": "assistant", "content": [{"type": "text", "text": "ANSWER"}]}
        asked = family.render([question], add_generation_prompt=True)
        before, _, after = family.render([question, answer]).partition("ANSWER")
        following = tokenizer.encode(after, add_special_tokens=False)
        ends = [*(id for id in following if id in self._special), tokenizer.eos_token_id]
        if _QUESTION not in asked or ends[0] is None:
            fault = (
                "ends an answer with no special token" if ends[0] is None else "drops the prompt"
            )
            raise VidcapError(f"The chat template of {name} {fault}. Name another model.")
        self.end: int = ends[0]
        # The last of every prompt.
        self.start: int = tokenizer.encode(asked, add_special_tokens=False)[-1]
        self._space = " " if before.endswith(" ") and not asked[-1].isspace() else ""
        self._reserved = {
            *tokenizer.convert_ids_to_tokens([*self._special]),
            *family.processor.all_special_multimodal_tokens,
        }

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

    def inputs(self, frames: Sequence[Tensor], text: str, times: Sequence[float]) -> dict[str, Any]:
        """The processor's own. But it would obey a "<video>" in the text, and then gets a stand-in
        whose tokens are replaced."""
        if not any(token in text for token in self._reserved):
            return self._family.process(frames, text, times)
        inputs, first = self._family.process(frames, _QUESTION, times), 0
        ids = inputs["input_ids"]
        for _, group in groupby(ids[0].tolist(), self._special.__contains__):
            around = self._tokenizer.decode(run := [*group], clean_up_tokenization_spaces=False)
            if _QUESTION in around:
                break
            first += len(run)
        own = self._plain(around.replace(_QUESTION, text))
        places = [*range(first), *[first] * len(own), *range(first + len(run), ids.shape[1])]
        for name, value in inputs.items():
            if isinstance(value, Tensor) and value.shape[:2] == ids.shape:  # One for each token.
                inputs[name] = value[:, places]
        inputs["input_ids"][0, first : first + len(own)] = ids.new_tensor(own)
        return inputs

    def _prompt(self, frames: int, text: str, times: tuple[float, ...] = ()) -> Prompt:
        inputs = self.inputs([self._family.blank] * frames, text, times)
        return Prompt(inputs["input_ids"][0], self._family.positions(self._model, inputs))

    def _plain(self, text: str) -> list[int]:
        """A text that holds "<image>" means those seven characters."""
        encode = self._tokenizer.encode
        return list(encode(text, add_special_tokens=False, split_special_tokens=True))
