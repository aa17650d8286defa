"""Which videos a release decoded wrongly, so that only their stored frames are remade.

The names are part of the stored keys, so they must not change.
"""

from pathlib import Path

from vidcap.video.source import BadVideoError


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
