"""A clip's inputs to a backbone, each with its time. Only the chosen ones are made."""

import tempfile
from collections.abc import Iterator

import av
import torch
from torch import Tensor

from vidcap.config.features import FeatureSettings
from vidcap.errors import VidcapError
from vidcap.features.backbone import ImageBackbone, WindowBackbone
from vidcap.files.packs import Store
from vidcap.video.compressed import CompressedFrames, compress
from vidcap.video.picture import Geometry, Image, Painter, Size
from vidcap.video.reader import sample_frames
from vidcap.video.sampling import choose, pick, windows
from vidcap.video.source import Source

Timed = Iterator[tuple[float, Tensor]]
_IN_MEMORY = 64 * 2**20  # Bytes of compressed frames. More go to a temporary file.


def clip_inputs(
    source: Source, store: Store | None, backbone: ImageBackbone, settings: FeatureSettings
) -> Timed:
    if isinstance(backbone, WindowBackbone):
        yield from _windows(source, backbone, settings)
    elif store is not None:
        with store.open(source.key) as data:
            frames = CompressedFrames(data)
            if frames.fps != settings.fps:
                raise VidcapError(
                    f"{store.folder} holds frames at {frames.fps:g} fps, and these features need "
                    f"{settings.fps:g}. Decode into another folder."
                )
            yield from _images(frames, backbone, settings)
    else:  # Compress all the same, to get the numbers that stored frames would give.
        with tempfile.SpooledTemporaryFile(_IN_MEMORY) as spool:
            compress(source.path, settings.fps, source.start, source.end, spool)
            yield from _images(CompressedFrames(spool), backbone, settings)


def _images(frames: CompressedFrames, backbone: ImageBackbone, settings: FeatureSettings) -> Timed:
    chosen = choose(frames.count, settings.frames, settings.sampling)
    for index, image in zip(chosen, frames.images(chosen), strict=True):
        yield index / settings.fps, _prepare(backbone, image)


def _windows(source: Source, backbone: WindowBackbone, settings: FeatureSettings) -> Timed:
    def size(geometry: Geometry) -> Size:
        short, long = sorted((geometry.width, geometry.height))
        return geometry.scaled(backbone.short_side / max(short, long / 16))  # Bounds a sliver.

    def frames() -> Iterator[tuple[Painter, av.VideoFrame]]:
        return sample_frames(source.path, settings.fps, source.start, source.end, size)

    prepared = (_prepare(backbone, painter.rgb(frame)) for painter, frame in frames())
    runs = windows(prepared, backbone.window, backbone.stride)
    if settings.frames is not None:
        total = settings.frames
        if settings.sampling == "even":  # Headers can't be trusted for the length, so count.
            total = sum(1 for _ in windows((0 for _ in frames()), backbone.window, backbone.stride))
        runs = pick(runs, choose(total, settings.frames, settings.sampling))
    for middle, run in runs:
        yield middle / settings.fps, torch.stack(run)


def _prepare(backbone: ImageBackbone, image: Image) -> Tensor:
    return backbone.prepare(torch.from_numpy(image).permute(2, 0, 1))
