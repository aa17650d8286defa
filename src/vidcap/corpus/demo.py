"""The demo's synthetic data: a coloured shape crosses a small landscape.

Pooled image features hardly know where a thing is. So the shape is large, and each side of the
scene has a landmark that it hides on the way: its motion shows in which one vanishes when.
"""

import csv
import io
import itertools
import random
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from PIL import Image, ImageDraw

from vidcap.corpus.clips import Clip, Split
from vidcap.files.atomic import atomic_path, write_text

CLIPS = 300
CAPTIONS_PER_CLIP = 4
SIZE, FPS, FRAMES = 160, 6, 8  # Sampling at 3 fps gives 4 frames.

COLOURS = {
    "red": (220, 30, 30),
    "yellow": (250, 220, 20),
    "blue": (25, 55, 215),
    "pink": (250, 120, 200),
}
SHAPES = ("circle", "square", "triangle")
DIRECTIONS = {"left": (-1, 0), "right": (1, 0), "up": (0, -1), "down": (0, 1)}
_SENTENCES = (
    "a {thing} is moving {direction}",
    "a {thing} moves {direction}",
    "a {thing} is moving {direction} across the screen",
    "a large {thing} is sliding {direction}",
    "there is a {thing} going {direction}",
)
_SPLITS: tuple[Split, ...] = ("train", "train", "val", "train", "train", "test", "train")


@dataclass(frozen=True)
class Scene:
    clip: Clip
    colour: str
    shape: str
    direction: str
    radius: float  # These three are shares of the frame's side.
    reach: float  # From the centre to either end of the path.
    offset: float  # Of the path, sideways.


def demo_scenes(clips: int = CLIPS, seed: int = 0) -> list[Scene]:
    rng = random.Random(seed)
    kinds = {split: _kinds(rng) for split in _SPLITS}
    scenes = []
    for number, split in zip(range(clips), itertools.cycle(_SPLITS)):
        colour, shape, direction = next(kinds[split])
        captions = tuple(
            sentence.format(thing=f"{colour} {shape}", direction=direction)
            for sentence in rng.sample(_SENTENCES, CAPTIONS_PER_CLIP)
        )
        id = f"clip{number:04d}"
        path = rng.uniform(0.21, 0.24), rng.uniform(0.28, 0.32), rng.uniform(-0.03, 0.03)
        scenes.append(Scene(Clip(id, id, split, captions, id), colour, shape, direction, *path))
    return scenes


def demo_clips(clips: int = CLIPS, seed: int = 0) -> list[Clip]:
    """The clips that `render_demo` writes, without rendering them."""
    return [scene.clip for scene in demo_scenes(clips, seed)]


def render_demo(folder: Path, clips: int = CLIPS, seed: int = 0) -> None:
    """Write `folder`/videos/*.mp4 and `folder`/captions.csv."""
    scenes = demo_scenes(clips, seed)
    with atomic_path(folder / "videos") as videos:
        videos.mkdir()
        for scene in scenes:
            _encode(scene, videos / f"{scene.clip.id}.mp4")
    table = io.StringIO()
    writer = csv.writer(table, lineterminator="\n")
    writer.writerow(("video", "caption", "split"))
    for clip in (scene.clip for scene in scenes):
        writer.writerows((clip.id, caption, clip.split) for caption in clip.captions)
    write_text(folder / "captions.csv", table.getvalue())


def draw_frame(scene: Scene, progress: float) -> Image.Image:
    """The picture when the shape has gone `progress` of its way, from 0 to 1."""
    dx, dy = DIRECTIONS[scene.direction]
    along = scene.reach * (2 * progress - 1)
    x = SIZE * (0.5 + dx * along + dy * scene.offset)
    y = SIZE * (0.5 + dy * along + dx * scene.offset)
    radius = SIZE * scene.radius
    image = _landscape().copy()
    draw, colour = ImageDraw.Draw(image), COLOURS[scene.colour]
    if scene.shape == "circle":
        draw.circle((x, y), radius, fill=colour)
    elif scene.shape == "square":
        draw.regular_polygon((x, y, 1.3 * radius), 4, fill=colour)
    else:
        draw.regular_polygon((x, y + 0.25 * radius, 1.4 * radius), 3, fill=colour)
    return image


def _kinds(rng: random.Random) -> Iterator[tuple[str, str, str]]:
    """Every kind of clip once before any comes again, so that each split is balanced."""
    kinds = list(itertools.product(COLOURS, SHAPES, DIRECTIONS))
    while True:
        yield from rng.sample(kinds, len(kinds))


@cache
def _landscape() -> Image.Image:
    """A cloud above, a pond below, a tree on the left and a house on the right."""
    image = Image.new("RGB", (400, 400), "lightskyblue")
    draw = ImageDraw.Draw(image)
    draw.rectangle((0, 230, 400, 400), fill="yellowgreen")
    for x, y in ((160, 80), (190, 58), (222, 66), (244, 84), (200, 88)):
        draw.circle((x, y), 26, fill="white")
    draw.ellipse((135, 300, 265, 375), fill="teal")
    for x, y in itertools.product((160, 190, 220), (316, 331, 346)):
        draw.arc((x, y, x + 22, y + 12), 0, 180, fill="white", width=3)
    draw.rectangle((66, 200, 84, 262), fill="saddlebrown")
    for y in (140, 165, 190):
        draw.polygon(((75, y), (32, y + 45), (118, y + 45)), fill="darkgreen", outline="black")
    draw.rectangle((282, 185, 368, 255), fill="wheat", outline="black", width=2)
    draw.polygon(((272, 185), (325, 143), (378, 185)), fill="dimgray")
    for x, y in itertools.product((292, 318, 344), (196, 226)):
        draw.rectangle((x, y, x + 14, y + 18), fill="black")
    return image.resize((SIZE, SIZE), Image.Resampling.LANCZOS)


def _encode(scene: Scene, path: Path) -> None:
    import av
    import numpy as np

    with av.open(str(path), "w") as container:
        # Threads, and rate control on some CPUs, would make the bytes differ from run to run.
        options = {"qp": "18", "preset": "veryfast", "threads": "1"}
        stream = container.add_stream("libx264", rate=FPS, options=options)
        assert isinstance(stream, av.VideoStream)
        stream.width, stream.height, stream.pix_fmt = SIZE, SIZE, "yuv420p"
        for index in range(FRAMES):
            # The last frame that 3 fps samples is the end of the path.
            image = draw_frame(scene, index / (FRAMES - 2))
            frame = av.VideoFrame.from_ndarray(np.asarray(image), format="rgb24")
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
