"""`served:MODEL`: a model on a server, which is sent each clip's frames and their times."""

import base64
import io
from collections.abc import Generator, Iterable, Sequence
from contextlib import closing
from typing import TYPE_CHECKING, Any, Self

from vidcap.captioning.cut import unreadable
from vidcap.captioning.describer import Abilities, Clip, Describer, if_blank
from vidcap.captioning.pretrained import MANY_FRAMES, styled
from vidcap.config.server import SERVED, Server, server_of
from vidcap.errors import VidcapError
from vidcap.files.digests import ContentDigests
from vidcap.files.endpoint import Content, Endpoint
from vidcap.text.lines import one_line
from vidcap.text.words import with_speech

if TYPE_CHECKING:
    from vidcap.systems.system import Description
    from vidcap.video.picture import Image

SHORT_SIDE = 448  # Of a frame, at most: one tile for most models, which charge by the tile.
JPEG_QUALITY = 90


class Served(Server):
    model: str
    prompt: str
    frames: int
    verbatim: bool  # Whether an answer keeps its line breaks.

    @classmethod
    def of(
        cls,
        model: str,
        prompt: str | None = None,
        style: str | None = None,
        frames: int = MANY_FRAMES,
        **options: Any,
    ) -> Self:
        server, asked = server_of(model, **options), styled(prompt, style, frames)
        return cls(model=model, prompt=asked.prompt, frames=frames, verbatim=bool(prompt), **server)

    def abilities(self) -> Abilities:
        return Abilities()

    def identity(self, digests: ContentDigests) -> object:
        """Without the address, so that a run can go on after its server has moved."""
        return [SERVED, self.model, self.prompt, self.frames, self.verbatim]

    def load(self, device: str, bare: bool = False) -> "ServedDescriber":
        return ServedDescriber(self)


class ServedDescriber(Describer):
    batch_size = 1  # `describe_all` has many clips under way, and waits for none in particular.

    def __init__(self, settings: Served) -> None:
        self.settings, self.endpoint = settings, Endpoint(settings.model, **settings.server)

    def describe(self, clips: Sequence[Clip]) -> "list[Description | VidcapError]":
        return [found for (found,) in self.describe_all([clip] for clip in clips)]

    def describe_all(
        self, batches: Iterable[Sequence[Clip]]
    ) -> "Generator[list[Description | VidcapError]]":
        from vidcap.systems.system import Description

        with closing(self.endpoint.answers(batches, self._message)) as answers:
            for answer in answers:
                if isinstance(answer, str):
                    text = answer if self.settings.verbatim else one_line(answer)
                    answer = Description(None, None, [(text, 0)], [])
                yield [answer] if answer else []

    def with_decoding(self, **changes: object) -> Describer:
        return self if changes == {"beam": 1} else super().with_decoding(**changes)

    def _message(self, batch: Sequence[Clip]) -> "Content | Description | VidcapError | None":
        """An image a frame, since servers' ways of taking a video differ."""
        if not batch:
            return None
        (clip,), asked = batch, self.settings
        try:
            frames = clip.frames(asked.frames, SHORT_SIDE)
        except VidcapError as error:
            return error
        except OSError as error:
            return unreadable(clip.video, error)
        if blank := if_blank([frame.image for frame in frames]):
            return blank
        content = [_text("These are frames of one video, in order.")]
        for time, image in frames:
            picture = {"type": "image_url", "image_url": {"url": _data_url(image)}}
            content += [_text(f"\nAt {time:.1f} s:"), picture]
        prompt = with_speech(asked.prompt, clip.text.get("speech", ""))
        return [*content, _text(f"\n\n{prompt}")]


def _text(text: str) -> dict[str, Any]:
    return {"type": "text", "text": text}


def _data_url(image: "Image") -> str:
    from PIL.Image import fromarray

    fromarray(image).save(jpeg := io.BytesIO(), "JPEG", quality=JPEG_QUALITY)
    return f"data:image/jpeg;base64,{base64.b64encode(jpeg.getvalue()).decode()}"
