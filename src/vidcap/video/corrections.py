"""Which videos the first release decoded wrongly, so that only their stored frames are remade."""

from contextlib import suppress
from pathlib import Path

from vidcap.errors import VidcapError

CORRECTIONS = {
    "hdr": "HDR is tone-mapped, where it was washed out",
    "untagged-hd": "HD without colour tags is read as BT.709, as players read it",
    "colour-matrix": "a rare colour matrix is converted, where it stopped the job",
    "late-picture": "where the picture starts after the sound, times are a player's",
    "held-picture": "the last picture stays until the file ends",
}


def corrections(path: Path) -> tuple[str, ...]:
    """From the header, the first frame and the last packets. A bad video has none."""
    from vidcap.video.reader import Reader, open_video

    found = []
    with suppress(VidcapError, OSError), open_video(path) as video:
        if isinstance(video, Reader):
            found += [video.colour_correction, "late-picture" if video.starts_late else None]
            found += ["held-picture" if video.holds_last_picture() else None]
    return tuple(filter(None, found))
