"""Finding shots: the speed against PySceneDetect's command, the joins found, and the false cuts.

`python -m benchmarks.shots` gives the last two, on MSVD's clips joined in several ways. The
thresholds were chosen on MSR-VTT and DROID.
"""

import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import av
import numpy as np

from benchmarks.measure import Row, real_data, require, seconds
from vidcap.video.picture import Image
from vidcap.video.reader import sample_frames
from vidcap.video.shots import shots

RATE = 25
LENGTHS = 12, 24, 48  # Of the gradual joins, in turn, in frames.
# The clips' own cuts, in seconds of all end to end. Model-labelled, from the frames on each side.
OWN_CUTS = [4.92, 9.56, 19.84, 24.56, 46.6, 69.28, 72.32, 115, 118.2, 138.68, 146.08, 178.28]
Blend = Callable[[Image, Image, float], Image]


def dissolve(old: Image, new: Image, done: float) -> Image:
    return (old * (1 - done) + new * done).astype(np.uint8)


def wipe(old: Image, new: Image, done: float) -> Image:
    edge = round(done * old.shape[1])
    return np.hstack([new[:, :edge], old[:, edge:]])


def fade(old: Image, new: Image, done: float) -> Image:
    return ((old if done < 0.5 else new) * abs(1 - 2 * done)).astype(np.uint8)


def blended(old: Sequence[Image], new: Sequence[Image], blend: Blend) -> list[Image]:
    pairs = enumerate(zip(old, new, strict=True))
    return [blend(a, b, (number + 0.5) / len(old)) for number, (a, b) in pairs]


def write(path: Path, frames: Iterable[Image]) -> Path:
    with av.open(path, "w") as container:
        stream = container.add_stream("libx264", RATE, {"preset": "veryfast", "threads": "1"})
        assert isinstance(stream, av.VideoStream)
        for number, frame in enumerate(frames):
            if number == 0:
                stream.height, stream.width = frame.shape[:2]
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, "rgb24")))
        container.mux(stream.encode())
    return path


class Result(NamedTuple):
    found: int
    joins: int
    false: int
    cuts: int


def single_shots(clips: Iterable[list[Image]]) -> Iterator[list[Image]]:
    """Each clip's longest stretch with no cut of its own, which would pass for a join."""
    before = 0
    for clip in clips:
        own = [place for cut in OWN_CUTS if 0 < (place := round(cut * RATE) - before) < len(clip)]
        yield max((clip[a:b] for a, b in pairwise([0, *own, len(clip)])), key=len)
        before += len(clip)


def measure(clips: Sequence[list[Image]], blend: Blend | None = None, held: int = 1) -> Result:
    """Each frame is shown `held` times. Hard joins count within 0.3 s, the others within 1 s."""
    frames: list[Image] = []
    joins = []
    for number, clip in enumerate(clips):
        overlap = LENGTHS[number % len(LENGTHS)] if blend and number else 0
        start = len(frames) - overlap
        joins += [(start + overlap / 2) / RATE] * bool(number)
        frames[start:] = blended(frames[start:], clip[:overlap], blend) if blend else []
        frames += clip[overlap:]
    with tempfile.TemporaryDirectory() as folder:
        path = write(Path(folder, "a.mp4"), (frames[n - n % held] for n in range(len(frames))))
        cuts = [shot.start for shot in shots(path, longest=1000)][1:]
    false = len(unmatched(cuts, joins, 1.0 if blend or held > 1 else 0.3))
    return Result(len(cuts) - false, len(joins), false, len(cuts))


def unmatched(cuts: Sequence[float], places: Iterable[float], within: float) -> list[float]:
    """Each place accounts for one cut at most."""
    rest = list(cuts)
    for place in places:
        if near := [(abs(cut - place), cut) for cut in rest if abs(cut - place) <= within]:
            rest.remove(min(near)[1])
    return rest


def msvd_clips(data: Path) -> Iterator[list[Image]]:
    for path in sorted((data / "msvd" / "videos").iterdir()):
        sampled = sample_frames(path, RATE, None, None, lambda geometry: (320, 240))
        yield [painter.rgb(frame) for painter, frame in sampled]


def repeated(clip: Path, path: Path, times: int) -> int:
    """Copies the clip's packets, so that they are as hard to decode. Returns their number."""
    with av.open(clip) as source, av.open(path, "w") as output:
        original = source.streams.video[0]
        stream = output.add_stream_from_template(original)
        count = 0
        for turn in range(times):
            source.seek(0)
            for packet in source.demux(original):
                if packet.pts is not None and packet.dts is not None:
                    shift = turn * (original.duration or 0)
                    packet.pts, packet.dts = packet.pts + shift, packet.dts + shift
                    packet.stream, count = stream, count + 1
                    output.mux(packet)
    return count


def run() -> Iterator[Row]:
    """Both sides are whole processes, with their defaults."""
    if not (data := real_data()):
        return
    ours = "import sys, pathlib, vidcap.video.shots as s; [*s.shots(pathlib.Path(sys.argv[1]))]"
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "a.mp4")
        frames = repeated(min((data / "vatex" / "videos").iterdir()), path, 12)

        def rate(*arguments: str | Path) -> float:
            def work() -> None:
                done = subprocess.run([sys.executable, *arguments], capture_output=True, text=True)
                require(not done.returncode, done.stderr)

            return frames / seconds(work, repeats=3)

        rates = rate("-c", ours, path), rate("-m", "scenedetect", "-i", path, "detect-adaptive")
    yield Row("shots", *rates, "frames/s", note="2 minutes of 854x480 H.264")


if __name__ == "__main__":
    data = real_data() or sys.exit("Set VIDCAP_TEST_DATA to the real clips.")
    clips = [*single_shots(msvd_clips(data))]
    ways: dict[str, tuple[Blend | None, int]] = {
        "hard cuts": (None, 1),
        **{f"{blend.__name__}s": (blend, 1) for blend in (dissolve, wipe, fade)},
        "hard cuts, each frame shown 8 times": (None, 8),
    }
    for name, way in ways.items():
        found, joins, false, cuts = measure(clips, *way)
        print(f"{name}: {found} of {joins} found; {false} of {cuts} cuts are false", flush=True)
