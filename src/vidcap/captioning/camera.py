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
_MANNER = (  # Only these words may go with a claim. Any other may be of the scene.
    r"(?:,? (?:and |then )*(?:(?:(?:to|from|towards?) )?(?:the )?(?:left|right|side|top|bottom)"
    r"|(?:up|down|back|for|left|right)wards?|up|down|in|out|back|forth|around|away|closer|a bit"
    r"|(?:slow|quick|slight|smooth|steadi|gradual|gent|rapid|horizontal|vertical)ly"
    r"|(?:pan|tilt|zoom)(?:s|n?ing)|throughout(?: the (?:video|clip|scene|shot))?)\b)*"
)
_OPENING = r"(?:^|(?<=[.!?]\s)|(?<=\n))(?:(?:then|later|next|finally),? )?"
_JOINT = r"(?:,| and| as| while| then)"
_SUBJECT = r"(?=(?:an?|the|two|three|several|some|his|her|their|it|he|she|they) )"
_SHOWS = (
    r"(?:,? (?:and |to )?(?:reveal(?:s|ing)?|show(?:s|ing)?|captur(?:es?|ing)|follow(?:s|ing)?"
    r"|focus(?:es|ing)? on) | (?:(?:in|on)?to|on|across|over|through|along|past|around|towards?"
    r"|(?:away|out) from) | (?=(?:an?|the) ))"
)
_WHOLE, _AFFIRMED = _CLAIM + _MANNER, r"(?!the camera does not)"
# A model's own claims go, and what it says of the scene stays. A claim that can't be parted from
# that stays too.
_CUTS: list[tuple[str, str | Callable[[re.Match[str]], str]]] = [
    (rf"{_OPENING}{_WHOLE}(?:[.!?]+ *|$)", ""),
    (rf"{_OPENING}(?:as|while) {_WHOLE}, (\w)", lambda found: found[1].upper()),
    (
        rf"{_OPENING}{_WHOLE},? (?:as|while|where|and) {_SUBJECT}(\w)",
        lambda found: found[1].upper(),
    ),
    (rf"{_OPENING}{_AFFIRMED}{_WHOLE}{_SHOWS}", "The video shows "),
    (rf"(?:{_JOINT}| with)+ {_WHOLE}(?=[.!?\n]|$)", ""),
    (rf"({_JOINT}|^as|^while) {_AFFIRMED}{_WHOLE}{_SHOWS}", r"\1 the video shows "),
]


def with_camera(pieces: Iterable[Piece], describer: Describer) -> Iterator[Piece]:
    from vidcap.video.camera import movement

    if not describer.reads_videos:
        raise VidcapError("This bundle reads arrays, which show no camera. Leave out --camera.")
    failed = None
    for piece in pieces:
        if piece.video is failed:
            continue
        if piece.found is None and "camera" not in piece.clip.text:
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
