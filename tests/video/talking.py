"""Generated videos with sound and subtitle tracks."""

import io
from fractions import Fraction

import av
import numpy as np

from tests.video.synthetic import scene

RATE = 16_000


def tone(seconds, before=0, pitch=440):
    wave = 0.5 * np.sin(2 * np.pi * pitch * np.arange(int(seconds * RATE)) / RATE)
    return np.concatenate([np.zeros(before * RATE), wave]).astype(np.float32)


def write_talk(
    path, sounds=None, cues=None, seconds=6, picture=0, layout="mono", codec="aac", rate=48_000
):
    """`sounds` and `cues` are by their start. A cue lasts 1 s. The picture starts at `picture`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w") as file:
        video = file.add_stream("libx264", 2, width=96, height=64)
        audio = sounds and file.add_stream(codec, rate, layout=layout)
        packets = _cue_packets(file, cues) if cues else []
        for number, image in enumerate(scene(0, 2 * seconds), 2 * picture):
            frame = av.VideoFrame.from_ndarray(image, "rgb24")
            frame.pts = number
            packets += video.encode(frame)
        packets += video.encode()
        for start, samples in (sounds or {}).items():
            packets += _sound_packets(audio, start, samples)
        file.mux(sorted(packets, key=lambda packet: packet.dts * packet.time_base))
    return path


def _sound_packets(stream, start, samples):
    encoder = av.CodecContext.create(stream.codec_context.name, "w")
    encoder.sample_rate, encoder.layout, encoder.format = stream.rate, stream.layout, stream.format
    channels = np.zeros((stream.layout.nb_channels, len(samples)), np.float32)
    channels[min(2, len(channels) - 1)] = samples  # A voice is in the centre.
    frame = av.AudioFrame.from_ndarray(channels, "fltp", stream.layout)
    frame.sample_rate, frame.pts, frame.time_base = RATE, start * RATE, Fraction(1, RATE)
    packets = [*encoder.encode(frame), *encoder.encode()]
    for packet in packets:
        packet.stream = stream
    return packets


def _cue_packets(file, cues):
    srt = "".join(f"1\n00:00:{t:02},000 --> 00:00:{t + 1:02},000\n{x}\n\n" for t, x in cues.items())
    with av.open(io.BytesIO(srt.encode()), format="srt") as source:
        stream = file.add_stream_from_template(source.streams[0])
        packets = [packet for packet in source.demux() if packet.size]
    for packet in packets:
        packet.stream = stream
    return packets
