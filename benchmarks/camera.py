"""How often `--camera` is right, on movements made from real pictures and on a robot's clips.

Run it as `python -m benchmarks.camera`. It uses MSVD and the test splits. The thresholds were
chosen on the training splits, which `python -m benchmarks.camera train` uses.
"""

import csv
import json
import sys
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import cycle
from pathlib import Path

import cv2
import numpy as np

from benchmarks.measure import real_data
from benchmarks.shots import RATE, write
from vidcap.video.camera import movement
from vidcap.video.picture import Geometry, Image
from vidcap.video.reader import sample_frames
from vidcap.video.seek import SoughtFrames

# How the camera's view moves: rightwards, downwards and closer.
MOVES = {
    "pan left": (-1, 0, 0),
    "pan right": (1, 0, 0),
    "tilt up": (0, -1, 0),
    "tilt down": (0, 1, 0),
    "zoom in": (0, 0, 1),
    "zoom out": (0, 0, -1),
}
WIDTH = 320


def filmed(scene: Sequence[Image], move: str, random: np.random.Generator) -> Iterator[Image]:
    """For 2 to 6 s, over 8 to 35% of the picture, evenly or easing in and out, with some noise."""
    height, width = scene[0].shape[:2]
    size = np.array([WIDTH, 2 * round(WIDTH * height / width / 2)])
    count, amount = round(RATE * random.uniform(2, 6)), random.uniform(0.08, 0.35)
    done = np.linspace(-0.5, 0.5, count)
    done = np.sin(np.pi * done) / 2 if random.random() < 0.5 else done
    path = np.outer(done, MOVES.get(move, (0, 0, 0))) * amount
    if move == "handheld":
        shake = cv2.blur(random.normal(size=(count, 2)), (1, 7))
        path[:, :2] = shake / shake.std() * random.uniform(0.004, 0.02)
    view = 1 / (1.05 + amount)  # The share of the scene's width that is in sight.
    noise = random.integers(0, 5, (7, *size[::-1], 3), np.uint8)
    for (x, y, closer), picture, grain in zip(path, cycle(scene), cycle(noise)):
        scale = view * width / WIDTH / np.exp(closer)
        corner = np.array([width, height]) * (0.5 + view * np.array([x, y])) - scale * size / 2
        matrix = np.column_stack([scale * np.eye(2), corner])
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        seen = cv2.warpAffine(picture, matrix, size.tolist(), flags=flags)
        yield cv2.add(seen, grain).astype(np.uint8)


def still(path: Path) -> list[Image]:
    frames = SoughtFrames(path, 3, None, None, Geometry.capped)
    return [*frames.images([frames.count // 2])]


def opening(path: Path) -> list[Image]:
    frames = sample_frames(path, RATE, None, 6, Geometry.capped)
    return [painter.rgb(frame) for painter, frame in frames]


def judged(scenes: Iterable[list[Image]], moves: Iterable[str]) -> Iterator[tuple[str, str]]:
    """The true movement and the measured one, after each clip has been through H.264."""
    random = np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as folder:
        for scene, move in zip(scenes, cycle(moves)):
            yield move, movement(write(Path(folder, "a.mp4"), filmed(scene, move, random)))


def report(name: str, pairs: Iterable[tuple[str, str]]) -> None:
    counts = Counter(
        "right" if found == true else "unclear" if found == "unclear" else f"{true} as {found}"
        for true, found in pairs
    )
    total, right, unclear = counts.total(), counts.pop("right", 0), counts.pop("unclear", 0)
    wrong = ", ".join(f"{count} {what}" for what, count in counts.items()) or "none"
    print(f"{name}: {right} of {total} right, {unclear} unclear; wrong: {wrong}", flush=True)


def clips(data: Path, split: str) -> tuple[list[Path], list[Path]]:
    """From the web, and of the robot."""
    listed = json.loads((data / "msrvtt800/videodatainfo.json").read_text())["videos"]
    web = [data / f"msrvtt800/videos/{v['video_id']}.mp4" for v in listed if v["split"] == split]
    with (data / "droid750/captions.csv").open() as file:
        names = [row["video"] for row in csv.DictReader(file) if row["split"] == split]
    msvd = sorted((data / "msvd/videos").iterdir()) if split == "test" else []
    return msvd + web, [data / "droid750/videos" / name for name in names]


def main(split: str = "test") -> None:
    web, robot = clips(real_data() or sys.exit("Set VIDCAP_TEST_DATA to the real clips."), split)
    report("Pans, tilts and zooms of stills", judged(map(still, web[:120]), MOVES))
    report("Stills, fixed or shaken", judged(map(still, web[:120:5]), ["static", "handheld"]))
    robot = robot[:: len(robot) // 149][:149]
    report("The robot's fixed cameras", (("static", movement(path)) for path in robot))
    scenes = map(opening, robot[:144:8])
    report("Pans, tilts and zooms over the moving robot", judged(scenes, MOVES))


if __name__ == "__main__":
    main(*sys.argv[1:])
