"""Decoding that counts what is lost. A player holds the last picture over it, as if it froze."""

from functools import lru_cache
from pathlib import Path
from typing import Any

import av

from vidcap.video.disk import version
from vidcap.video.packets import Track, open_track
from vidcap.video.source import BadVideoError

MAX_LOST_SHARE = 0.1  # Players skip the odd broken frame, and so do we.


class Damage:
    """What one pass over a track has lost: packets that don't decode, and bytes that hold none."""

    def __init__(self, track: Track) -> None:
        self._track = track
        self.packets = self.broken = 0
        self._has_begun = track.indexed  # A broadcast may be joined between two key frames.

    def decode(self, packet: "av.Packet[Any]") -> list[av.VideoFrame]:
        self.packets += 1
        try:
            frames = self._track.decode(packet)
        except av.InvalidDataError:
            self.broken += self._has_begun
            return []
        self._has_begun |= bool(frames)
        return frames

    @property
    def share(self) -> float:
        return max(self.broken / max(self.packets, 1), self._track.skipped_share)

    def __str__(self) -> str:
        if self.broken / max(self.packets, 1) >= self._track.skipped_share:
            return f"{self.broken} of its {self.packets} frames are broken"
        return f"{self._track.skipped_share:.0%} of it is damaged"

    def check(self) -> None:
        """A pass that loses much has the whole file judged, so that all passes get one verdict."""
        path = self._track.path
        if self.share > MAX_LOST_SHARE and (cause := _verdict(path, version(path))):
            raise BadVideoError(path, cause)


@lru_cache(16)
def _verdict(path: Path, version: object) -> str | None:
    with open_track(path) as track:
        whole = Damage(track)
        for packet in track.packets():
            whole.decode(packet)
        return str(whole) if whole.share > MAX_LOST_SHARE else None
