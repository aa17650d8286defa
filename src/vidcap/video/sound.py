"""A video's sound and its subtitle track, on the same clock as its frames."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import av
import numpy as np
from av.stream import Disposition
from numpy.typing import NDArray

from vidcap.video.packets import Track, open_track
from vidcap.video.reader import Reader, blaming, open_video

RATE = 16_000
_SLACK = 0.05  # Seconds by which a container's stamps may be off, where the sound runs on.

Samples = NDArray[np.float32]


def sound(path: Path) -> Iterator[Samples]:
    """Blocks of mono at `RATE` from time 0 on, with silence where the track has nothing."""
    if (zero := _zero(path)) is None:
        return
    with blaming(path), open_track(path) as track:
        if not (stream := _main(track.streams.audio)):
            return
        given, spliced = 0, track.format.startswith("mpeg") and not track.seekable
        for stamp, samples in _decoded(track, stream):
            gap = 0.0 if stamp is None else stamp - zero - given / RATE
            if spliced and abs(gap) > 1 and track.is_splice(gap):
                zero, gap = zero + gap, 0.0
            track.check_length(given / RATE + gap)
            missing = round(gap * RATE) if abs(gap) > _SLACK else 0
            for first in range(0, missing, RATE):
                yield np.zeros(min(RATE, missing - first), np.float32)
            yield (samples := samples[max(0, -missing) :])
            given += max(0, missing) + len(samples)


def subtitle_track(path: Path) -> Iterator[tuple[float, float, list[str]]]:
    """The start, end and lines of each cue, from the track in the language of the sound.

    A track of pictures can't be read, and a forced one has only the foreign lines.
    """
    if (zero := _zero(path)) is None:
        return
    with blaming(path), open_track(path) as track:
        streams = track.streams
        whole = [
            stream
            for stream in streams.subtitles
            if stream.codec_context
            and stream.codec_context.codec.text_sub
            and Disposition.forced not in stream.disposition
        ]
        spoken = _main(streams.audio)
        stream = _main([each for each in whole if spoken and each.language == spoken.language])
        if not (stream := stream or _main(whole)):
            return
        for packet in track.packets_of(stream):
            if packet.pts is not None:
                start = float(packet.pts * packet.time_base) - zero
                end = start + float((packet.duration or 0) * packet.time_base)
                for cue in packet.decode():
                    yield start, end, cue.dialogue.decode(errors="replace").splitlines()


def _zero(path: Path) -> float | None:
    """Images have no tracks."""
    with open_video(path) as video:
        return video.zero if isinstance(video, Reader) else None


def _main(streams: Any) -> Any:
    """The one that a player would choose, if any."""
    known = (stream for stream in streams if stream.codec_context)
    return max(known, key=lambda each: Disposition.default in each.disposition, default=None)


def _decoded(track: Track, stream: Any) -> Iterator[tuple[float | None, Samples]]:
    # A broadcast goes from stereo to six channels and back, and a resampler takes one kind.
    resamplers: dict[object, av.AudioResampler] = defaultdict(
        lambda: av.AudioResampler("flt", "mono", RATE)
    )
    for packet in track.packets_of(stream):
        with suppress(av.InvalidDataError):  # A player leaves a gap there too.
            for frame in packet.decode():
                stamp, frame.pts = frame.time, None
                kind = frame.format.name, frame.layout.name, frame.sample_rate
                if parts := resamplers[kind].resample(frame):
                    yield stamp, np.concatenate([part.to_ndarray()[0] for part in parts])
