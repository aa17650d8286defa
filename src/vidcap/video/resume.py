"""Decoders that are left waiting, for videos in which a place is reached only by decoding.

Joined MPEG-TS, raw H.264, GIF and a video with few key frames are such. Starting again for each
of their pieces would take quadratic time.
"""

import threading
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import av

from vidcap.video.sampling import Shown

Decoded = Iterator[Shown[av.VideoFrame]]
_MOST = 6  # Each pass over a piece needs its own: for its length, its frames, its camera.


@dataclass(eq=False)
class _Cursor:
    video: object
    rest: Decoded
    recent: deque[Shown[av.VideoFrame]] = field(default_factory=lambda: deque(maxlen=3))


_waiting: deque[_Cursor] = deque(maxlen=_MOST)
_lock = threading.RLock()  # The collector may close a generator while its thread holds this.


def resumed(video: object, since: float, start: float, decode: Callable[[], Decoded]) -> Decoded:
    """The frames of `decode`, which begin at `since`, less some that were gone before `start`."""
    with _lock:
        usable = [c for c in [*_waiting] if c.video == video and since <= c.recent[0].time <= start]
        if cursor := max(usable, key=lambda c: c.recent[0].time, default=None):
            _waiting.remove(cursor)
    cursor = cursor or _Cursor(video, decode())
    try:
        yield from [*cursor.recent]
        for shown in cursor.rest:
            cursor.recent.append(shown)
            yield shown
    except GeneratorExit:  # After any other exception the decoder is dead, and is not kept.
        pass
    if cursor.recent:
        with _lock:
            _waiting.append(cursor)
