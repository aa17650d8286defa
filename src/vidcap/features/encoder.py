"""Running a backbone over clips, in batches that span them."""

from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from vidcap.config.features import BACKBONES, FeatureSettings
from vidcap.errors import VidcapError
from vidcap.features.backbone import ImageBackbone
from vidcap.features.file import Rows, Times
from vidcap.features.inputs import clip_inputs
from vidcap.files.devices import choose_device
from vidcap.files.packs import Store
from vidcap.video.source import BadVideoError, Source

Result = tuple[Rows, Times] | BadVideoError


@dataclass
class _Clip:
    source: Source
    rows: list[Rows] = field(default_factory=list)
    times: list[float] = field(default_factory=list)
    failure: BadVideoError | None = None


@dataclass
class _Batch:
    inputs: list[Tensor] = field(default_factory=list)
    owners: list[_Clip] = field(default_factory=list)  # One for each input.
    finished: list[_Clip] = field(default_factory=list)  # Those that no later batch has a part of.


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

    def __call__(
        self, path: Path, start: float | None = None, end: float | None = None
    ) -> tuple[Rows, Times]:
        """Times count from `start`. A file that can't be decoded raises BadVideoError."""
        ((_, result),) = self.encode_all([Source(path.name, path, "", start, end)])
        if isinstance(result, BadVideoError):
            raise result
        return result

    def encode_all(
        self, sources: Iterable[Source], frames: Store | None = None
    ) -> Iterator[tuple[Source, Result]]:
        """Each clip's result, in order, as soon as its last batch has run."""
        batches = self._batches(sources, frames)
        for batch in _ahead(batches) if self._on_gpu else batches:
            if batch.inputs:
                for clip, row in zip(batch.owners, self._embed(batch), strict=True):
                    clip.rows.append(row)
            for clip in batch.finished:
                yield clip.source, clip.failure or (np.stack(clip.rows), np.array(clip.times))

    def _batches(self, sources: Iterable[Source], frames: Store | None) -> Iterator[_Batch]:
        batch = _Batch()
        for source in sources:
            clip = _Clip(source)
            try:
                for time, tensor in clip_inputs(source, frames, self.backbone, self.settings):
                    full = len(batch.inputs) == self.backbone.batch_size
                    if full or (batch.inputs and tensor.shape != batch.inputs[0].shape):
                        yield batch
                        batch = _Batch()
                    batch.inputs.append(tensor)
                    batch.owners.append(clip)
                    clip.times.append(time)
            except BadVideoError as error:
                clip.failure = error
            batch.finished.append(clip)
        yield batch

    def _embed(self, batch: _Batch) -> Rows:
        first, count = batch.inputs[0], len(batch.inputs)
        stacked = torch.empty(count, *first.shape, dtype=first.dtype, pin_memory=self._on_gpu)
        torch.stack(batch.inputs, out=stacked)
        half = self._on_gpu and torch.cuda.is_bf16_supported(including_emulation=False)
        with torch.inference_mode(), torch.autocast(self.device.type, torch.bfloat16, half):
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
        for clip, row in zip(batch.owners, rows, strict=True):
            if not np.isfinite(row).all():
                path = clip.source.path
                raise VidcapError(f"{name} gave NaN or infinity on {path}. Check its weights.")
        return rows


def _ahead(batches: Iterator[_Batch]) -> Iterator[_Batch]:
    """Decode the next batch while the GPU works on this one."""
    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(next, batches, None)
        while (batch := coming.result()) is not None:
            coming = pool.submit(next, batches, None)
            yield batch
