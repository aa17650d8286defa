"""The plain path: any model of the transformers library, through its own forward pass.

It takes one video at a time, so nothing is padded before a caption. The prompt is read once, and
its captions go on from copies of the model's own cache.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence
from torch.utils.checkpoint import checkpoint

from vidcap.config.captioners import VlmSettings
from vidcap.decoding.decoder import Decoder
from vidcap.decoding.sampling import tempered
from vidcap.features.vlm import unpacked
from vidcap.loop.masked import Masked
from vidcap.models.memory import Memory
from vidcap.models.model import Tokens
from vidcap.models.vlm_text import Chat


@dataclass(frozen=True)
class _Prompts(Memory):
    inputs: Sequence[dict[str, Any]] = ()  # What the processor gave for each video.


class PlainPath:
    def __init__(
        self, model: Any, chat: Chat, settings: VlmSettings, prepare: Callable[[], None]
    ) -> None:
        """`prepare` is called before each pass."""
        self.model, self.chat, self.settings, self.prepare = model, chat, settings, prepare

    def encode(
        self, frames: Masked, questions: Sequence[str], times: Sequence[Sequence[float]]
    ) -> Memory:
        inputs = [
            self.chat.inputs([*map(unpacked, rows[: len(own)])], question, own)
            for rows, question, own in zip(frames.values, questions, times, strict=True)
        ]
        return _Prompts({"frames": frames.mask}, inputs=inputs)

    def teacher_force(
        self, memory: Memory, tokens: Tokens, smoothing: float, temperature: float
    ) -> Tensor:
        """The log-probability of every token of every caption, end to end."""

        def one_video(inputs: dict[str, Any], captions: Sequence[Sequence[int]]) -> Tensor:
            rows = [torch.tensor(each, device=memory.device) for each in captions]
            targets = pad_sequence(rows, batch_first=True, padding_value=-1)  # (captions, steps)
            real, targets = targets >= 0, targets.where(targets >= 0, self.chat.end)
            video = _Video(self, inputs)
            video.keep(targets.new_zeros(len(rows)))
            logits = video.logits
            if targets.shape[1] > 1:
                logits = torch.cat([logits, video.read(input_ids=targets[:, :-1])], dim=1)
            log_probs = tempered(logits[real], temperature).log_softmax(dim=1)  # (tokens, words)
            values = log_probs.gather(1, targets[real][:, None])[:, 0]
            return (1 - smoothing) * values + smoothing * log_probs.mean(dim=1)

        assert isinstance(memory, _Prompts)
        pairs = zip(memory.inputs, tokens, strict=True)
        if self.settings.gradient_checkpointing:
            return torch.cat([checkpoint(one_video, *pair, use_reentrant=False) for pair in pairs])
        return torch.cat([one_video(*pair) for pair in pairs])

    def decoder(self, memory: Memory, slots: int, banned: Tensor) -> Decoder:
        assert isinstance(memory, _Prompts)
        return _PlainDecoder(self, memory, slots, banned)


class _Video:
    """A prompt that has been read, and the rows that go on from it."""

    def __init__(self, path: PlainPath, inputs: dict[str, Any]) -> None:
        path.prepare()
        self._model, self._cache = path.model, None
        self._output = path.model.get_output_embeddings()
        # Models whose positions have several axes remember the last prompt's offset themselves.
        self._offsets = {m: None for m in path.model.modules() if hasattr(m, "rope_deltas")}
        weight, placed = self._output.weight, dict(inputs)
        for name, value in inputs.items():
            if isinstance(value, Tensor):
                is_pixels = value.is_floating_point() and value.ndim > 1
                placed[name] = value.to(weight) if is_pixels else value.to(weight.device)
        self.read(**placed, logits_to_keep=1)

    def read(self, **inputs: Any) -> Tensor:
        """Gives float32 logits, (rows, steps, vocabulary)."""
        for module, offset in self._offsets.items():
            module.rope_deltas = offset
        weight, states = self._output.weight, []
        with (
            self._output.register_forward_pre_hook(lambda _, given: states.append(given[0])),
            torch.autocast(weight.device.type, torch.bfloat16, weight.dtype == torch.bfloat16),
        ):
            output = self._model(**inputs, cache=self._cache, use_cache=True)
        self._offsets = {module: module.rope_deltas for module in self._offsets}
        self._cache, self.hidden = output.cache, states[-1][:, -1]
        self.logits: Tensor = output.logits[:, -1:].float()  # The last step's.
        logits: Tensor = output.logits.float()
        return logits

    def keep(self, rows: Tensor) -> None:
        assert self._cache is not None
        self._cache.reorder_cache(rows)
        self.logits, self.hidden = self.logits[rows], self.hidden[rows]


class _PlainDecoder(Decoder):
    def __init__(self, path: PlainPath, memory: _Prompts, slots: int, banned: Tensor) -> None:
        self.tokenizer, self.start, self.banned = path.chat, path.chat.start, banned
        self.videos, self.slots, self.max_length = memory.videos, slots, path.settings.max_length
        self._live = {number: _Video(path, inputs) for number, inputs in enumerate(memory.inputs)}
        self._owners = torch.arange(self.videos, device=memory.device)  # (rows,), in order
        self._rows = torch.zeros_like(self._owners)  # Each row's number within its video.
        self.keep(self._owners.repeat_interleave(slots), slots, self._owners)
        self._begun = False  # The prompts end with the first token.

    def advance(self, token: Tensor) -> Tensor:
        for number, video in self._live.items() if self._begun else ():
            video.read(input_ids=token[self._owners == number, None])
        self._begun, self.hidden = True, torch.cat([each.hidden for each in self._live.values()])
        return torch.cat([each.logits[:, 0] for each in self._live.values()])

    def keep(self, rows: Tensor, slots: int, cells: Tensor) -> None:
        self._owners, before = self._owners[rows], self._rows[rows]
        self._live = {number: self._live[number] for number in self._owners.unique().tolist()}
        for number, video in self._live.items():
            video.keep(before[self._owners == number])
        firsts = torch.searchsorted(self._owners, self._owners)
        self._rows = torch.arange(len(rows), device=rows.device) - firsts
