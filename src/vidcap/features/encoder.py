"""Running backbones over clips, in batches that span them, while the next ones are decoded."""

import os
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from vidcap.config.features import BACKBONES, FeatureSettings
from vidcap.errors import VidcapError
from vidcap.features.backbone import ImageBackbone
from vidcap.features.file import Rows, Times
from vidcap.features.inputs import Clip, Input, clip_inputs
from vidcap.features.precision import activations, apply_precision, fastest
from vidcap.files.devices import choose_device
from vidcap.files.packs import Store
from vidcap.files.threads import ahead, side_by_side
from vidcap.video.picture import Image
from vidcap.video.shots import Shot
from vidcap.video.source import BadVideoError, Frames, Source

Result = tuple[Rows, Times] | BadVideoError
_HEAD_START = 64  # Inputs of a clip that wait for their turn, at most.
_USES = 16  # Of one input, at most, or clips would pile up behind a batch that never fills.


@dataclass(frozen=True)
class Encoded:
    clip: Clip  # As it was given, but a shot has let go of its frames.
    sets: dict[str, tuple[Rows, Times]]  # Times count from the clip's start.
    frames: list[Image]  # Up to 8 that the first image backbone saw, for `video.faults.fault`.


class VideoEncoder:
    """Gives a video the features that the pipeline gives it."""

    def __init__(self, settings: FeatureSettings, device: torch.device | str = "auto") -> None:
        if settings.backbone is None:
            raise VidcapError("These features were imported, so no backbone can make them.")
        self.settings, self._name = settings, settings.backbone.name
        self.device = choose_device(device) if isinstance(device, str) else device
        self.backbone: ImageBackbone = BACKBONES.create(settings.backbone, self.device)
        if not isinstance(self.backbone, ImageBackbone):
            raise VidcapError(f"{self._name} must subclass vidcap.features.backbone.ImageBackbone.")
        self._on_gpu = self.device.type == "cuda"
        precision = settings.precision
        if precision == "auto":
            precision = fastest(self.device, settings.suits_int8)
        apply_precision(self.backbone, precision, self.device)
        self._half = activations(precision) == torch.bfloat16

    def __call__(
        self, video: Any, start: float | None = None, end: float | None = None
    ) -> tuple[Rows, Times]:
        """Of a file, or of frames in memory. Times count from `start`.

        A file that can't be decoded raises BadVideoError.
        """
        if isinstance(video, str | os.PathLike):
            clip: Clip = Source(Path(video).name, Path(video), "", start, end)
        elif start is None and end is None:
            clip = video if isinstance(video, Frames) else Frames(video)
        else:
            raise VidcapError("`start` and `end` are for files. Give only the frames you want.")
        (result,) = encode_clips({"": self}, [clip])
        if isinstance(result, BadVideoError):
            raise result
        return result.sets[""]

    def encode_all(
        self, sources: Iterable[Source], frames: Store | None = None
    ) -> Iterator[tuple[Source, Result]]:
        """Each clip's result, in order: the same from its video as from its stored `frames`."""
        for clip, result in _encode({"": self}, sources, frames, exact=True):
            yield clip, result if isinstance(result, BadVideoError) else result.sets[""]

    def embed(self, inputs: list[Tensor], videos: list[object]) -> Rows:
        """A checked row for each prepared input. `videos` names where each is from."""
        first, count = inputs[0], len(inputs)
        stacked = torch.empty(count, *first.shape, dtype=first.dtype, pin_memory=self._on_gpu)
        torch.stack(inputs, out=stacked)
        with torch.inference_mode(), torch.autocast(self.device.type, torch.bfloat16, self._half):
            output = self.backbone.embed(stacked.to(self.device, non_blocking=True))
        rows: Rows = output.float().cpu().numpy().copy()  # A view would keep all its base alive.

        name = f'The backbone "{self._name}"'
        if rows.ndim != 2 or len(rows) != count:
            raise VidcapError(f"{name} gave shape {rows.shape}. It must give ({count}, width).")
        if self.settings.width not in (None, rows.shape[1]):
            raise VidcapError(
                f"{name} gives features {rows.shape[1]} wide, and `width` is "
                f"{self.settings.width}. Change `width` or the backbone."
            )
        for video, row in zip(videos, rows, strict=True):
            if not np.isfinite(row).all():
                raise VidcapError(f"{name} gave NaN or infinity on {video}. Check its weights.")
        return rows


def decoders(device: torch.device) -> int:
    """One thread outruns a CPU's network. A GPU takes more, and each holds frames of its own."""
    return 1 if device.type == "cpu" else min(torch.get_num_threads(), 8)


def encode_clips(
    encoders: Mapping[str, VideoEncoder], clips: Iterable[Clip | BadVideoError]
) -> Iterator[Encoded | BadVideoError]:
    """A result for each clip, in order. `clips` is read lazily, on another thread.

    An error among the clips is passed on in its place.
    """
    return (result for _, result in _encode(encoders, clips, None, exact=False))


@dataclass
class _Work:
    """One clip on its way. The decoding thread adds times, and the other adds rows."""

    clip: Any
    times: dict[str, list[float]] = field(default_factory=lambda: defaultdict(list))
    rows: dict[str, list[Rows]] = field(default_factory=lambda: defaultdict(list))
    frames: list[Image] = field(default_factory=list)
    failure: BadVideoError | None = None

    def is_done(self) -> bool:
        return all(len(self.rows[name]) == len(times) for name, times in self.times.items())

    def result(self) -> Encoded | BadVideoError:
        if self.failure:
            return self.failure
        sets = {name: (np.stack(self.rows[name]), np.array(t)) for name, t in self.times.items()}
        return Encoded(self.clip, sets, self.frames)


@dataclass
class _Batch:
    name: str
    inputs: list[Tensor] = field(default_factory=list)
    owners: list[list[_Work]] = field(default_factory=list)  # Of each input, once for each use.

    def may_reuse(self, tensor: Tensor) -> bool:
        """A slide needs no second look. It must be the same to the bit, so that no clip's rows
        depend on the clip before."""
        return any(len(uses) < _USES and tensor.equal(self.inputs[-1]) for uses in self.owners[-1:])


def _encode(
    encoders: Mapping[str, VideoEncoder], clips: Iterable[Any], store: Store | None, exact: bool
) -> Iterator[tuple[Any, Encoded | BadVideoError]]:
    decoded: deque[_Work] = deque()  # Clips whose inputs are all in batches, run or not.
    sets = {name: (each.backbone, each.settings) for name, each in encoders.items()}
    threads = max(decoders(each.device) for each in encoders.values())

    def inputs_of(clip: Any) -> Iterator[Input]:
        if isinstance(clip, BadVideoError):
            raise clip
        yield from clip_inputs(clip, sets, store, exact)

    def batches() -> Iterator[_Batch]:
        filling = {name: _Batch(name) for name in sets}
        for clip, its_inputs in side_by_side(inputs_of, clips, threads, _HEAD_START):
            work = _Work(replace(clip, frames=None) if isinstance(clip, Shot) else clip)
            try:
                for name, time, tensor, sample in its_inputs:
                    inputs = filling[name].inputs
                    if not filling[name].may_reuse(tensor):
                        full = len(inputs) == encoders[name].backbone.batch_size
                        if full or (inputs and tensor.shape != inputs[0].shape):
                            yield filling[name]
                            filling[name] = _Batch(name)
                        filling[name].inputs.append(tensor)
                        filling[name].owners.append([])
                    filling[name].owners[-1].append(work)
                    work.times[name].append(time)
                    work.frames += [] if sample is None else [sample]
            except BadVideoError as error:
                work.failure = error
            decoded.append(work)
        yield from filling.values()

    for batch in ahead(batches()):
        if batch.inputs:
            videos = [getattr(work.clip, "path", work.clip) for work, *_ in batch.owners]
            rows = encoders[batch.name].embed(batch.inputs, videos)
            for owners, row in zip(batch.owners, rows, strict=True):
                for work in owners:
                    work.rows[batch.name].append(row)
        while decoded and decoded[0].is_done():
            work = decoded.popleft()
            yield work.clip, work.result()
