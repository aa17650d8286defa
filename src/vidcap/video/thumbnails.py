"""What pages need of a video: stills, and a small playable copy."""

import io
from collections.abc import Sequence
from fractions import Fraction

import av
from PIL import Image

from vidcap.video.picture import Geometry, Painter, Size
from vidcap.video.reader import blaming, open_video, sample_frames
from vidcap.video.seek import frames_at
from vidcap.video.source import Frames, Source

_BT601 = 6  # FFmpeg's number for it. Browsers guess if a stream does not say.


def thumbnails(clip: Source | Frames, times: Sequence[float], height: int) -> list[bytes]:
    """A JPEG for each time, counted from the clip's start. Past the end, it is the last frame."""
    path, start = (clip, 0.0) if isinstance(clip, Frames) else (clip.path, clip.start or 0.0)
    ordered = sorted(set(times))
    if not ordered:
        return []
    with open_video(path) as video:
        painter = Painter(video.geometry, video.geometry.scaled(height / video.geometry.height))
        stills = {}
        for time, frame in zip(
            ordered, frames_at(video, (start + t for t in ordered)), strict=True
        ):
            jpeg = io.BytesIO()
            Image.fromarray(painter.rgb(frame)).save(jpeg, "JPEG", quality=75)
            stills[time] = jpeg.getvalue()
    return [stills[time] for time in times]


def preview_mp4(source: Source, height: int, fps: int = 15, crf: int = 27) -> bytes:
    """The clip as silent H.264 that browsers play, at most `height` high."""

    def size(geometry: Geometry) -> Size:
        return geometry.scaled(min(1, height / geometry.height))

    frames = sample_frames(source.path, fps, source.start, source.end, size)
    output = io.BytesIO()
    with blaming(source.path), av.open(output, "w", "mp4") as container:
        stream = container.add_stream("libx264", fps, {"preset": "veryfast", "crf": str(crf)})
        assert isinstance(stream, av.VideoStream)
        stream.pix_fmt, stream.codec_context.thread_count = "yuv420p", 1
        stream.codec_context.colorspace = _BT601
        for index, (painter, frame) in enumerate(frames):
            picture = painter.yuv(frame)
            picture.pts, picture.time_base = index, Fraction(1, fps)
            if index == 0:
                stream.width, stream.height = picture.width, picture.height
            container.mux(stream.encode(picture))
        container.mux(stream.encode())
    return output.getvalue()
