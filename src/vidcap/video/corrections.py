"""Which videos a release decoded wrongly, so that only their stored frames are remade."""

from pathlib import Path

from vidcap.video.source import BadVideoError

CORRECTIONS = {
    "hdr": "HDR is tone-mapped, where it was washed out",
    "untagged-hd": "HD without colour tags is read as BT.709, as players read it",
    "colour-matrix": "a rare colour matrix is converted, where it stopped the job",
    "late-picture": "where the picture starts after the sound, times are a player's",
    "held-picture": "the last picture stays until the file ends",
    "alpha": "transparent parts are white, where the colours under them showed",
}


def corrections(path: Path) -> tuple[str, ...]:
    """From the header, the first frame and the last packets; with alpha, from all frames."""
    from vidcap.video.reader import Reader, open_video

    found = []
    try:
        with open_video(path) as video:
            if isinstance(video, Reader):
                found += [video.colour_correction, "late-picture" if video.starts_late else None]
                found += ["held-picture" if video.holds_last_picture() else None]
                found += ["alpha" if video.hides_colours() else None]
    except BadVideoError as error:
        if error.may_pass:  # Or a disk's hiccup would bring back the frames that were wrong.
            raise
    return tuple(filter(None, found))
