"""How a dataset's library is captioned. These are options of `vidcap caption` too."""

from typing import Annotated, Literal

from pydantic import Field

from vidcap.config.base import Number, Settings, Share


class LibrarySettings(Settings):
    shots: bool = False
    every: Annotated[Number[float], Field(ge=0.001)] | None = None
    min_confidence: Share | None = None
    # Only `pretrained` reads these two.
    style: Literal["short", "detailed"] | None = None
    prompt: Annotated[str, Field(pattern=r"\S")] | None = None
