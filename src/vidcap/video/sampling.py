"""Which frames are taken, and how they are grouped. Nothing here knows what a frame is."""

import math
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import TYPE_CHECKING, Generic, NamedTuple, TypeVar

if TYPE_CHECKING:
    from vidcap.config.features import Sampling

T = TypeVar("T")
TOLERANCE = 0.002  # Seconds. Some containers round timestamps to the millisecond.


class Shown(NamedTuple, Generic[T]):
    """A frame, and when it appears. `duration` matters only for the last one."""

    time: float
    duration: float
    frame: T


def on_screen(frames: Iterable[Shown[T]], times: Iterable[float]) -> Iterator[T]:
    """The frame on screen at each of the rising `times`, until they or the video end."""
    upcoming = iter(frames)
    current, following = next(upcoming, None), next(upcoming, None)
    if current is None:
        return
    for time in times:
        while following is not None and following.time <= time + TOLERANCE:
            current, following = following, next(upcoming, None)
        if following is None and time > max(
            current.time, current.time + current.duration - TOLERANCE
        ):
            return
        yield current.frame


def ticks(fps: float, start: float | None = None, end: float | None = None) -> Iterator[float]:
    """start, start + 1/fps and so on, short of `end`. There is always a first."""
    start, end = start or 0.0, math.inf if end is None else end
    yield start
    index = 1
    while (time := start + index / fps) < end - TOLERANCE:
        yield time
        index += 1


def choose(count: int, most: int | None, sampling: "Sampling") -> list[int]:
    """At most `most` of `count` indices: the first ones, or the middles or ends of equal parts."""
    if most is None or count <= most:
        return list(range(count))
    if sampling == "first":
        return list(range(most))
    if sampling == "ends":
        return [round(end * (count - 1) / max(most - 1, 1)) for end in range(most)]
    return [(2 * part + 1) * count // (2 * most) for part in range(most)]


def pick(items: Iterable[T], indices: Iterable[int]) -> Iterator[T]:
    """The items at the rising `indices`. Nothing after the last is asked for."""
    remaining, position = iter(items), 0
    for index in indices:
        yield from islice(remaining, index - position, index - position + 1)
        position = index + 1


def windows(
    items: Iterable[T], size: int, stride: int, loops: bool = True
) -> Iterator[tuple[float, list[T]]]:
    """Runs of `size` items, `stride` apart, each with the position of its middle.

    One more run ends on the last item, if none did. Fewer than `size` items are looped, or else
    stretched.
    """
    run: deque[T] = deque(maxlen=size)
    count = 0
    for count, item in enumerate(items, 1):
        run.append(item)
        if count >= size and (count - size) % stride == 0:
            yield count - (size + 1) / 2, list(run)
    if count and (count < size or (count - size) % stride):
        places = (n % len(run) if loops else n * len(run) // size for n in range(size))
        yield count - (len(run) + 1) / 2, [run[place] for place in places]
