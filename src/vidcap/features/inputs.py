"""A clip's inputs to its backbones, each with its time. Only the chosen ones are made."""

import tempfile
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import av
import torch
from torch import Tensor

from vidcap.config.features import FeatureSettings
from vidcap.errors import VidcapError
from vidcap.features.backbone import ImageBackbone, SoundBackbone, WindowBackbone
from vidcap.files.packs import Store
from vidcap.video.change import changing
from vidcap.video.compressed import CompressedFrames, compress
from vidcap.video.picture import Geometry, Image, Painter, Size
from vidcap.video.reader import blaming, sample_frames
from vidcap.video.sampling import choose, pick, windows
from vidcap.video.seek import SoughtFrames
from vidcap.video.shots import Shot
from vidcap.video.source import Frames, Source

Clip = Path | Source | Shot | Frames
LONG = 120.0  # Seconds. In a longer clip the chosen frames are sought, unless it must be exact.
_IN_MEMORY = 64 * 2**20  # Bytes of compressed frames. More go to a temporary file.
_SAMPLES = 8


class Input(NamedTuple):
    name: str  # Of the feature set.
    time: float
    tensor: Tensor
    sample: Image | None = None  # A few of a clip's inputs bring their frame.


def clip_inputs(
    clip: Clip,
    sets: Mapping[str, tuple[ImageBackbone, FeatureSettings]],
    store: Store | None,
    exact: bool,
) -> Iterator[Input]:
    """Sets that want frames of the same rate and size share one decoding."""
    groups = defaultdict(list)
    for name, (backbone, settings) in sets.items():
        if isinstance(backbone, WindowBackbone):
            for time, tensor in _windows(clip, backbone, settings, exact):
                yield Input(name, time, tensor)
        elif isinstance(backbone, SoundBackbone):
            video, start, end = _place(clip)
            file = None if isinstance(video, Frames) else video
            yield Input(name, 0, backbone.hear(file, start or 0, end))
        else:
            groups[settings.fps, settings.short_side, settings.streams].append(name)
    for number, names in enumerate(groups.values()):
        group = {name: sets[name][1] for name in names}
        with _frames(clip, group[names[0]], store, exact) as frames:
            chosen = {name: set(_chosen(frames, settings)) for name, settings in group.items()}
            indices = sorted(set().union(*chosen.values()))
            shown = [] if number else sorted(chosen[names[0]])
            samples = {*pick(shown, choose(len(shown), _SAMPLES, "even"))}
            for index, image in zip(indices, frames.images(indices), strict=True):
                sample = image if index in samples else None
                for name in (name for name in names if index in chosen[name]):
                    yield Input(name, index / frames.fps, _prepare(sets[name][0], image), sample)
                    sample = None


def _chosen(frames: CompressedFrames | SoughtFrames, settings: FeatureSettings) -> list[int]:
    if settings.sampling == "change":
        return changing(frames.count, settings.frames or frames.count, frames.images)
    return choose(frames.count, settings.frames, settings.sampling)


@contextmanager
def _frames(
    clip: Clip, settings: FeatureSettings, store: Store | None, exact: bool
) -> Iterator[CompressedFrames | SoughtFrames]:
    if store is not None and isinstance(clip, Source):
        with store.open(clip.key) as data:
            frames = CompressedFrames(data)
            if frames.fps != settings.fps:
                raise VidcapError(
                    f"{store.folder} holds frames at {frames.fps:g} fps, and these features need "
                    f"{settings.fps:g}. Decode into another folder."
                )
            yield frames
        return

    video, start, end = _place(clip.frames if isinstance(clip, Shot) and clip.frames else clip)

    def sought() -> SoughtFrames:
        return SoughtFrames(
            video, settings.fps, start, end, lambda g: g.capped(settings.short_side)
        )

    if isinstance(video, Frames) or settings.streams:
        yield sought()
    elif not exact and _may_be_long(start, end) and (long := sought()).count > LONG * long.fps:
        yield long
    else:  # Compress all the same, to get the numbers that stored frames would give.
        with tempfile.SpooledTemporaryFile(_IN_MEMORY) as spool:
            compress(video, settings.fps, start, end, spool)
            yield CompressedFrames(spool)


def _windows(
    clip: Clip, backbone: WindowBackbone, settings: FeatureSettings, exact: bool
) -> Iterator[tuple[float, Tensor]]:
    (video, start, end), fps = _place(clip), settings.fps
    window, stride, most = backbone.window, backbone.stride, settings.frames

    def size(geometry: Geometry) -> Size:
        short, long = sorted((geometry.width, geometry.height))
        return geometry.scaled(backbone.short_side / max(short, long / 16))  # Bounds a sliver.

    def frames() -> Iterator[tuple[Painter, av.VideoFrame]]:
        return sample_frames(video, fps, start, end, size)

    def images() -> Iterator[Image]:
        with blaming(video):
            yield from (painter.rgb(frame) for painter, frame in frames())

    def spread(count: int) -> list[int]:
        runs = sum(1 for _ in windows(range(count), window, stride))
        return choose(runs, most, settings.sampling)

    runs = windows(
        (_prepare(backbone, image) for image in images()), window, stride, backbone.loops
    )
    if most is not None and settings.sampling == "first":
        runs = pick(runs, range(most))
    elif most is not None:
        may_seek = (settings.seek or not exact) and _may_be_long(start, end)
        long = SoughtFrames(video, fps, start, end, size) if may_seek else None
        if long and long.count > max(LONG * fps, window):
            chosen = pick(windows(range(long.count), window, stride), spread(long.count))
            runs = ((at, [_prepare(backbone, i) for i in long.images(run)]) for at, run in chosen)
        else:
            runs = pick(runs, spread(sum(1 for _ in frames())))
    for middle, run in runs:
        yield middle / fps, torch.stack(run)


def _place(clip: Clip) -> tuple[Path | Frames, float | None, float | None]:
    return (
        (clip, None, None) if isinstance(clip, Path | Frames) else (clip.path, clip.start, clip.end)
    )


def _may_be_long(start: float | None, end: float | None) -> bool:
    return end is None or end - (start or 0) > LONG


def _prepare(backbone: ImageBackbone, image: Image) -> Tensor:
    return backbone.prepare(torch.from_numpy(image.copy()).permute(2, 0, 1))  # Others see it too.
