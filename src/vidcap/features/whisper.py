"""Sound to timed words: Silero finds the voice, and Whisper hears only that.

Given silence or music, Whisper invents words.
"""

import re
import zlib
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache, partial
from itertools import chain, pairwise
from typing import Any, NamedTuple

import numpy as np
import torch

from vidcap.features.checkpoints import refuse_mismatch
from vidcap.features.precision import fastest
from vidcap.files.devices import choose_device
from vidcap.files.extras import require
from vidcap.files.hub import loading, quiet_transformers, snapshot
from vidcap.text.words import UNSPACED, Word
from vidcap.video.sound import RATE, Samples

WINDOW = 30 * RATE  # What Whisper reads at once.
_BLOCK = 120 * RATE  # What is held in memory.
# Short pauses stay in, and so does a margin: a tight cut loses words.
_VOICE = {"max_speech_duration_s": 28, "min_silence_duration_ms": 1000, "speech_pad_ms": 300}
_LOOPING = 2.4  # Text that compresses by more is a loop, by the rule of Whisper's authors.
_HALF_WORD = 0.3  # Seconds, at most.


class Span(NamedTuple):
    first: int  # The number of its first sample.
    samples: Samples


class Whisper:
    def __init__(self, model: str, device: str, revision: str | None = None) -> None:
        require("speech")
        threads = torch.get_num_threads()
        from silero_vad import get_speech_timestamps_sequence, load_silero_vad
        from transformers import WhisperForConditionalGeneration, WhisperProcessor

        torch.set_num_threads(threads)  # Importing Silero leaves PyTorch one thread.
        self._find = partial(
            get_speech_timestamps_sequence, model=load_silero_vad(sequence=True), **_VOICE
        )
        on, folder = choose_device(device), snapshot(model, revision).folder
        dtype = getattr(torch, fastest(on, int8=False))
        remedy = "Name one such as openai/whisper-base."
        with loading(model, "a Whisper that times its words", remedy):
            self._processor = WhisperProcessor.from_pretrained(folder)
            self._model, report = WhisperForConditionalGeneration.from_pretrained(
                folder, dtype=dtype, output_loading_info=True
            )
            self._model.generation_config.alignment_heads  # noqa: B018
        refuse_mismatch(folder, "Whisper", missing=report["missing_keys"])
        self._model.to(on).eval()

    def words(self, sound: Iterable[Samples], start: float = 0) -> Iterator[Word]:
        """In order, as they are needed. Windows that end by `start` are passed over."""
        for window in _windows(self._voiced(sound)):
            if window[-1].first + len(window[-1].samples) <= start * RATE:
                continue
            ends = np.cumsum([len(span.samples) for span in window])
            for time, text in self._transcribe(np.concatenate([span.samples for span in window])):
                own = min(int(ends.searchsorted(time * RATE)), len(window) - 1)
                first, samples = window[own]
                yield Word((first + len(samples) - int(ends[own])) / RATE + time, text)

    def _voiced(self, sound: Iterable[Samples]) -> Iterator[Span]:
        held, count, first = list[Samples](), 0, 0
        for block in chain(sound, [None]):
            if block is not None:
                held.append(block)
                if (count := count + len(block)) < _BLOCK:
                    continue
            samples = np.concatenate([*held, np.zeros(0, np.float32)])
            # What runs into the block's end waits for the next block.
            done = count if block is None else count - 2 * RATE
            for span in self._find(samples):
                if span["end"] > done:
                    done = min(done, span["start"])
                    break
                yield Span(first + span["start"], samples[span["start"] : span["end"]].copy())
            held, count, first = [samples[done:]], count - done, first + done

    @torch.inference_mode()
    def _transcribe(self, samples: Samples) -> list[Word]:
        model = self._model
        inputs = self._processor.feature_extractor(
            samples, sampling_rate=RATE, return_tensors="pt", return_attention_mask=True
        ).to(model.device, model.dtype)
        with quiet_transformers():
            # Left to itself, it encodes twice, and keeps gigabytes of the encoder's attention.
            model.set_attn_implementation("sdpa")
            encoded = model.get_encoder()(inputs["input_features"])
            for unrepeated in (0, 5):  # If it loops, then again with no 5 tokens said twice.
                found = model.generate(
                    encoder_outputs=encoded,
                    attention_mask=inputs["attention_mask"],
                    return_token_timestamps=True,
                    force_unique_generate_call=True,
                    no_repeat_ngram_size=unrepeated,
                    task="transcribe" if model.generation_config.is_multilingual else None,
                )
                tokens, starts = found["sequences"][0], found["token_timestamps"][0]
                words = _words(self._processor.tokenizer, tokens.tolist(), starts.tolist())
                text = "".join(word.text for word in words).encode()
                if len(text) <= _LOOPING * len(zlib.compress(text)):
                    break
        return words


loaded = lru_cache(1)(Whisper)


def _windows(spans: Iterable[Span]) -> Iterator[list[Span]]:
    window: list[Span] = []
    for span in spans:
        if window and sum(len(each.samples) for each in [*window, span]) > WINDOW:
            yield window
            window = []
        window.append(span)
    if window:
        yield window


def _words(tokenizer: Any, tokens: Sequence[int], starts: Sequence[float]) -> list[Word]:
    """Each at its middle. A token's time takes in the pause before it, so its end counts most."""
    words, held, begun = list[Word](), list[int](), 0.0
    for token, (start, end) in zip(tokens, pairwise(starts), strict=False):
        if token >= tokenizer.eos_token_id:  # The special tokens.
            continue
        held.append(token)
        if (text := tokenizer.decode(held)).endswith("\N{REPLACEMENT CHARACTER}"):
            continue  # A part of a character.
        if not words or re.match(rf"\s|{UNSPACED}", text):
            words.append(Word(start, ""))
            begun = start
        middle = max((begun + end) / 2, end - _HALF_WORD)
        time = middle if re.search(r"\w", text) else words[-1].time
        words[-1], held = Word(time, words[-1].text + text), []
    return words
