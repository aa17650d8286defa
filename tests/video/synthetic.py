"""Generated videos whose frames show their own number and which way is up."""

import io
from fractions import Fraction

import av
import numpy as np
from PIL import Image

from vidcap.files.digests import file_digest
from vidcap.video.compressed import CompressedFrames, compress
from vidcap.video.source import Source

BITS = 8
CORNER = (200, 60, 30)


def picture(number, width=64, height=48):
    """The top left corner is orange, and the bottom half has the number's bits as stripes."""
    image = np.zeros((height, width, 3), np.uint8)
    image[: height // 3, : width // 3] = CORNER
    bits = number >> (np.arange(width) * BITS // width) & 1
    image[height // 2 :] = 255 * bits[:, None]
    return image


def number_of(image):
    height, width = image.shape[:2]
    middles = (2 * np.arange(BITS) + 1) * width // (2 * BITS)
    return int((image[3 * height // 4, middles, 1] > 128) @ (1 << np.arange(BITS)))


def write_video(
    path,
    count=24,
    rate=12,
    *,
    size=(64, 48),
    codec="libx264",
    pixels="yuv420p",
    milliseconds=None,
    first=0,
    audio=0,
    options=None,
    muxer=None,
    setup=None,
):
    """`milliseconds` gives each frame's time, `audio` seconds of sound; `setup` edits a stream."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w", options=muxer or {}) as container:
        time_base = Fraction(1, 1000) if milliseconds else 1 / Fraction(rate)
        if count:
            stream = container.add_stream(codec, rate, options=options or {})
            stream.width, stream.height, stream.pix_fmt = *size, pixels
            stream.codec_context.time_base = time_base
            stream.codec_context.thread_count = 1
            if setup:
                setup(stream)
        sound = container.add_stream("aac", 8000, layout="mono") if audio else None
        for index, pts in enumerate(milliseconds or range(count)):
            frame = av.VideoFrame.from_ndarray(picture(first + index, *size), "rgb24")
            tags = stream.codec_context
            if tags.colorspace == 1:
                frame = frame.reformat(format=pixels, dst_colorspace="ITU709", dst_color_range=1)
            if tags.color_range == 2:
                frame = frame.reformat(format=pixels, dst_color_range=2)
            frame.pts, frame.time_base = pts, time_base
            container.mux(stream.encode(frame))
        if count:
            container.mux(stream.encode())
        if sound:
            silence = np.zeros((1, 8000 * audio), np.float32)
            frame = av.AudioFrame.from_ndarray(silence, "fltp", "mono")
            frame.sample_rate, frame.pts = 8000, 0
            container.mux([*sound.encode(frame), *sound.encode()])
    return path


def source(path, start=None, end=None, id=None):
    return Source(id or path.stem, path, file_digest(path), start, end)


def images(path, fps=3, start=None, end=None):
    """A clip's frames as a backbone gets them: sampled, stored and read back."""
    data = io.BytesIO()
    compress(path, fps, start, end, data)
    frames = CompressedFrames(data)
    return list(frames.images(list(range(frames.count))))


def numbers(path, fps=3, start=None, end=None):
    return [number_of(image) for image in images(path, fps, start, end)]


def scene(seed, count, size=(96, 64)):
    """The frames of a slow pan over a landscape of coloured blurs, another for each seed."""
    width, height = size
    colours = np.random.default_rng(seed).integers(0, 256, (4, 6 + count // 32, 3), np.uint8)
    wide = np.asarray(Image.fromarray(colours).resize((width + count // 2, height), Image.BICUBIC))
    return [np.ascontiguousarray(wide[:, n // 2 : n // 2 + width]) for n in range(count)]


def textured(seed):
    """A picture with corners all over, which optical flow can follow."""
    colours = np.random.default_rng(seed).integers(0, 256, (27, 48, 3), np.uint8)
    return np.asarray(Image.fromarray(colours).resize((480, 270), Image.BICUBIC))


def slide(picture, right, down):
    """18 views of it, each this many pixels further on."""
    return [picture[n * down :, n * right :][:144, :256].copy() for n in range(18)]


def write_frames(path, frames, rate=10):
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", rate, options={"preset": "veryfast"})
        stream.height, stream.width = frames[0].shape[:2]
        stream.codec_context.thread_count = 1
        for frame in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, "rgb24")))
        container.mux(stream.encode())
    return path
