"""The camera's movement, as a step of captioning and as a caption's last sentence."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

from vidcap.captioning.cut import Piece
from vidcap.captioning.describer import Describer
from vidcap.errors import VidcapError
from vidcap.video.source import BadVideoError

SENTENCES = {
    "static": "The camera is static.",
    "pan left": "The camera pans left.",
    "pan right": "The camera pans right.",
    "tilt up": "The camera tilts up.",
    "tilt down": "The camera tilts down.",
    "zoom in": "The camera zooms in.",
    "zoom out": "The camera zooms out.",
    "handheld": "The camera is handheld.",
    "unclear": "",
}
_CLAIM = (
    r"the camera(?:'s)? (?:(?:\w+ly|then|also|is|does not|angle|movement|remains|stays) )*"
    r"(?:(?:pan|tilt|zoom|track|pull|shift|sweep)(?:s|p?n?ing)?|follows|(?:mov|rotat)(?:es?|ing)"
    r"|static|stationary|still|steady|fixed|hand-?held|shaky)\b"
)
_OPENING = r"(?:^|(?<=[.!?]\s)|(?<=\n))(?:(?:then|later|next|finally),? )?"
_SHOWS = r"(?:revealing|showing|capturing|focusing on|to reveal|to show|in on|across|over|follows)"
# A model's own claims go, and what it says of the scene stays.
_CUTS: list[tuple[str, str | Callable[[re.Match[str]], str]]] = [
    (rf"{_OPENING}(?:as|while) {_CLAIM}[^.!?,\n]*, (\w)", lambda found: found[1].upper()),
    (rf"{_OPENING}(?={_CLAIM})[^.!?\n]*? {_SHOWS} ", "The video shows "),
    (rf"{_OPENING}{_CLAIM}[^.!?\n]*[.!?]? *", ""),
    (rf"(?:,| and| as| while| with| then)+ {_CLAIM}[^.!?,\n]*", ""),
]


def with_camera(pieces: Iterable[Piece], describer: Describer) -> Iterator[Piece]:
    from vidcap.video.camera import movement

    if not describer.reads_videos:
        raise VidcapError("This bundle reads arrays, which show no camera. Leave out --camera.")
    failed = None
    for piece in pieces:
        if piece.video is failed:
            continue
        if piece.found is None:
            clip = piece.clip
            try:
                text = {**clip.text, "camera": movement(clip.video, clip.start, clip.end)}
                piece = replace(piece, clip=replace(clip, text=text))
            except BadVideoError as error:
                failed, piece = piece.video, replace(piece, found=error, last=True)
        yield piece


def ending_with(camera: str | None, caption: str) -> str:
    """A blank caption stays so, and so does JSON, which a sentence would break."""
    if not camera or not caption or caption.rstrip().endswith(("}", "]", "```")):
        return caption
    for pattern, replacement in _CUTS:
        caption = re.sub(pattern, replacement, caption, flags=re.IGNORECASE)
    caption = caption.rstrip()
    if SENTENCES[camera] and caption[-1:].isalnum():
        caption += "."
    return f"{caption} {SENTENCES[camera]}".strip() or "The camera's movement is unclear."
