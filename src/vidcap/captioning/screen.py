"""The text that a piece shows, on slides, title cards and signs, by RapidOCR."""

import math
import re
from collections.abc import Iterator

import cv2
import torch

from vidcap.captioning.describer import Clip
from vidcap.files.extras import require
from vidcap.text.lines import one_line
from vidcap.video.picture import Image
from vidcap.video.reader import duration
from vidcap.video.seek import SoughtFrames

EVERY = 2.0  # The most seconds between the frames that are looked at.
SIZE = 720  # Of their short side, at most.
_SURE = 0.9  # A reading that scores less is mostly of a texture, or of letters too small to read.
_CHANGE = 16  # Of 255, in any 4 by 4 pixels. A frame that changes less shows the same text.


class Screen:
    """A detector looks at each frame that has changed, and only what it finds is read."""

    def __init__(self) -> None:
        require("ocr")
        from rapidocr import RapidOCR

        self._ocr = RapidOCR(
            params={
                "Global.log_level": "error",
                "Global.text_score": _SURE,
                "Global.use_cls": False,  # A video's text is not upside down.
                "Det.limit_side_len": 320,  # It would enlarge small frames to 736.
                "EngineConfig.onnxruntime.intra_op_num_threads": torch.get_num_threads(),
            }
        )

    def text(self, clip: Clip) -> str:
        """Each line once, in the order in which they appear."""
        lines: dict[str, str] = {}
        for image in _changed(_frames(clip)):
            found = self._ocr(cv2.cvtColor(image, cv2.COLOR_RGB2BGR))
            for line in getattr(found, "txts", None) or ():
                if len(letters := re.sub(r"\W", "", line.casefold())) > 1:
                    lines.setdefault(letters, one_line(line).strip())
        return "\n".join(lines.values())


def _frames(clip: Clip) -> Iterator[Image]:
    """The middles of equal parts, since a piece's first frame may be in a fade."""
    start, end = clip.start or 0, duration(clip.video, clip.end)
    count = max(1, math.ceil((end - start) / EVERY))
    step = (end - start) / count
    found = SoughtFrames(clip.video, 1 / step, start + step / 2, end, lambda g: g.capped(SIZE))
    return found.images(range(count))


def _changed(images: Iterator[Image]) -> Iterator[Image]:
    last = None
    for image in images:
        small = cv2.resize(image, None, fx=0.25, fy=0.25, interpolation=cv2.INTER_AREA)
        if last is None or cv2.absdiff(small, last).max() > _CHANGE:
            last = small
            yield image
