"""Settings of each architecture, and the registry of captioners."""

from typing import Annotated, ClassVar

from pydantic import BeforeValidator, SerializeAsAny

from vidcap.config.base import Choice, Count
from vidcap.config.registry import Registry


class CaptionerSettings(Choice):
    reads: ClassVar[tuple[str, ...]] = ("features",)  # "features", "entities" or both.

    max_length: Count = 16  # Decoder steps.


CAPTIONERS = Registry[CaptionerSettings]("captioner", CaptionerSettings, {})
Captioner = Annotated[SerializeAsAny[CaptionerSettings], BeforeValidator(CAPTIONERS.validate)]
