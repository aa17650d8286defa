"""How whole videos are captioned. These are options of `vidcap caption` too."""

from typing import Annotated, Any, Literal

from pydantic import Field

from vidcap.config.base import Count, Number, Share, Text
from vidcap.config.server import Server


class DescriberOptions(Server):
    """What an untuned model is told. A trained one writes as it was trained to."""

    style: Literal["short", "detailed", "summary"] | None = Field(
        None, exclude_if=lambda value: not value
    )
    prompt: Annotated[str, Field(pattern=r"\S")] | None = Field(
        None, exclude_if=lambda value: not value
    )
    frames: Count | None = Field(None, exclude_if=lambda value: not value)

    @property
    def options(self) -> dict[str, Any]:
        """Those that are set."""
        return self.model_dump(include=set(DescriberOptions.model_fields))


class LibrarySettings(DescriberOptions):
    """Its own keys are those of a `Request`."""

    shots: bool = False
    camera: bool = Field(False, exclude_if=lambda value: not value)
    every: Annotated[Number[float], Field(ge=0.001)] | None = None
    min_confidence: Share | None = None
    prefix: Text | None = None
    speech: bool = False
    whisper: Text | None = None
    screen_text: bool = False
