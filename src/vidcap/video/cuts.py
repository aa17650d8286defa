"""Where one shot ends and the next begins: at a hard cut, or in a dissolve, a wipe or a fade.

scenedetect finds the hard cuts. It has no detector for dissolves or wipes. Places are numbers of
frames. `python -m benchmarks.shots` measures all this.
"""

import math
from collections import deque
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from vidcap.video.picture import Image

WATCHED = 128, 72  # The size at which pictures are compared.
# The unlikeness from which two pictures show different scenes. Where frames repeat, the motion
# between two can't be seen, and it takes as much as there is between unrelated videos.
_OTHER_SCENE, _UNRELATED = 0.42, 0.6

_DELAY = 2  # Frames that scenedetect must see after a cut, to tell it from fast motion.
# Mean differences of two pictures' pixels, of 255.
_REPEAT = 1.0  # Below this, one is the other again, but for compression.
_FLASH = 15.0  # Below this, a scene has come back.
_SLOWEST = 2.2  # Seconds. A picture that stays for longer is a slide, and no slow video's frame.

_LOOKS = 3  # A second, at which gradual changes are looked for.
_SPANS = 2, 3, 4, 6, 8  # The lengths that a change may have, in looks.
_SIDE = 3  # Looks that stand for the scene on each side of it.
_OWN_CHANGE = 0.3  # The weight, against a change, of how much those scenes change by themselves.
_WAIT = 5.0  # Seconds after which no rival of a gradual change is still to come.


class Cuts:
    """Sees BGR pictures of the size `WATCHED`, and leaves no shot of under `shortest` frames."""

    def __init__(self, rate: float, shortest: int) -> None:
        self._hard, self._gradual = _HardCuts(rate, shortest), _GradualChanges(rate)
        self._shortest, self._wait = shortest, math.ceil(_WAIT * rate) + shortest
        self._changes: list[_Change] = []
        self._seen = self._last = 0
        self.settled = 0  # No cut is still to come before this frame.

    def see(self, picture: Image) -> list[int]:
        """The first frames of new shots, some seconds after they were seen."""
        if cut := self._hard.see(picture):
            self._changes.append(_Change(cut, cut, cut, math.inf))
        self._changes += self._gradual.see(picture)
        self._seen += 1
        return self._settle(self._seen - self._wait)

    def finish(self) -> list[int]:
        return self._settle(self._seen - self._shortest + 1)

    def _settle(self, until: int) -> list[int]:
        cuts = []
        for change in sorted(c for c in self._changes if self.settled <= c.middle < until):
            beaten = any(
                other.score > change.score and change.is_near(other, self._shortest)
                for other in self._changes
            )
            if not beaten and change.middle - self._last >= self._shortest:
                cuts.append(change.middle)
                self._last = change.middle
        self.settled = max(self.settled, until)
        self._changes = [c for c in self._changes if c.last > until - self._wait]
        return cuts


class _Change(NamedTuple):
    middle: int
    first: int
    last: int
    score: float

    def is_near(self, other: "_Change", shortest: int) -> bool:
        overlap = self.first <= other.last and other.first <= self.last
        return overlap or abs(self.middle - other.middle) < shortest


class _HardCuts:
    """scenedetect's cuts, less flashes, a slow video's steps, and those of very short shots."""

    def __init__(self, rate: float, shortest: int) -> None:
        from scenedetect import AdaptiveDetector, FrameTimecode

        self._detector = AdaptiveDetector(min_scene_len=0, window_width=_DELAY)
        self._clock = FrameTimecode(0, 1.0)
        self._shortest = shortest
        self._recent: deque[Image] = deque(maxlen=_DELAY + 2)
        # Each frame's difference from the one before. The first has none to be measured by.
        self._steps = deque([math.inf], maxlen=math.ceil(_SLOWEST * rate) + _DELAY + 1)
        self._seen = 0
        self._pending: tuple[int, Image] | None = None  # A cut, and the picture before it.

    def see(self, picture: Image) -> int | None:
        """The number of a shot's first frame, once that shot has lasted long enough."""
        if self._recent:
            self._steps.append(_difference(self._recent[-1], picture))
        self._recent.append(picture)
        found = self._detector.process_frame(self._clock + self._seen, picture)
        found = found and not self._is_slow_step()
        judged, self._seen = self._seen - _DELAY, self._seen + 1
        cut = None
        if self._pending and judged - self._pending[0] >= self._shortest:
            cut, self._pending = self._pending[0], None
        if found and self._pending:
            if _difference(self._recent[1], self._pending[1]) < _FLASH:
                self._pending = None
        elif found and judged >= self._shortest:
            self._pending = judged, self._recent[0]
        return cut

    def _is_slow_step(self) -> bool:
        """Beside repeated frames any motion looks like a cut, so hold it to the last real steps."""
        *earlier, step = [*self._steps][:-_DELAY]
        if min(earlier[-_DELAY:]) >= _REPEAT:
            return False
        usual = max([each for each in earlier if each >= _REPEAT][-3:], default=0)
        colours, layouts = _distances([_Look.at(self._recent[0]), _Look.at(self._recent[1])])
        needed = 0 if not usual else _OTHER_SCENE / 2 if step >= 2 * usual else _UNRELATED
        return _unlikeness(colours[0, 1], layouts[0, 1]) < needed


class _GradualChanges:
    """Spans in which the picture goes straight from one scene to another.

    In a dissolve, a wipe or half a fade, each part of the picture goes from its old colour to its
    new one and no further. Motion takes detours.
    """

    def __init__(self, rate: float) -> None:
        self._rate, self._seen, self._count = rate, 0, 0
        most = max(_SPANS) + 2 * _SIDE - 1
        self._looks: deque[_Look] = deque(maxlen=most)
        self._places: deque[int] = deque(maxlen=most)

    def see(self, picture: Image) -> list[_Change]:
        changes: list[_Change] = []
        self._seen += 1
        while self._count / _LOOKS < self._seen / self._rate:
            self._looks.append(_Look.at(picture))
            self._places.append(self._seen - 1)
            self._count += 1
            changes += self._latest()
        return changes

    def _latest(self) -> Iterator[_Change]:
        distances, places = _distances(self._looks), np.array(self._places)
        tiles = np.stack([look.tiles for look in self._looks])
        steps = np.abs(np.diff(tiles, axis=0)).mean(1)
        last, reach = len(places) - _SIDE, _SIDE - 1
        for first in (last - span for span in _SPANS if last - span >= reach):
            across = (
                each[first - reach : first + 1, last:].min()
                - _OWN_CHANGE * (each[first - reach, first] + each[last, -1]) / 2
                for each in distances
            )
            way = steps[first:last]
            straightness = np.abs(tiles[last] - tiles[first]).mean() / max(way.sum(), 1e-3)
            score = _unlikeness(*across) * math.sqrt(straightness)
            if score >= (_OTHER_SCENE if way.min() >= _REPEAT else _UNRELATED):
                halfway = (places[first:last] + places[first + 1 : last + 1] + 1) / 2
                middle = round(np.average(halfway, weights=way))
                yield _Change(middle, int(places[first]), int(places[last]), score)


class _Look(NamedTuple):
    """A picture in brief. The dot product of two `colours` or two `layout`s is their likeness."""

    tiles: NDArray[np.float32]
    colours: NDArray[np.float32]  # As they are, and at one brightness: a scene may fade in or dim.
    layout: NDArray[np.float32]

    @classmethod
    def at(cls, picture: Image) -> "_Look":
        tiles = cv2.resize(picture, (16, 9), interpolation=cv2.INTER_AREA).astype(np.float32)
        even = cv2.convertScaleAbs(picture, alpha=110 / max(float(tiles.mean()), 27))
        bins = [0, 1, 2], None, [8] * 3, [0, 256] * 3
        counts = np.stack([cv2.calcHist([each], *bins).ravel() for each in (picture, even)])
        layout = (tiles - tiles.mean((0, 1))).ravel()
        layout /= np.linalg.norm(layout) + 40  # So a blank picture's noise is like nothing.
        return cls(tiles.ravel(), np.sqrt(counts / counts[0].sum()), layout)


def _distances(looks: Sequence[_Look]) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """Between each two: Hellinger's of their colours, and 1 less their layouts' correlation."""
    _, colours, layouts = map(np.stack, zip(*looks, strict=True))
    likeness = (colours.swapaxes(0, 1) @ colours.transpose(1, 2, 0)).max(0)
    return np.sqrt((1 - likeness).clip(0)), 1 - layouts @ layouts.T


def _unlikeness(colours: float, layouts: float) -> float:
    """From 0 to 1. Both must differ: motion changes only the layout, and light only the colours."""
    return math.sqrt(max(colours, 0) * min(max(layouts, 0), 1))


def _difference(one: Image, other: Image) -> float:
    return cv2.norm(one, other, cv2.NORM_L1) / one.size
