"""Settings for reading annotations, and the registry of their formats."""

from typing import Annotated

from pydantic import BeforeValidator, SerializeAsAny

from vidcap.config.base import Choice
from vidcap.config.registry import Registry


class FormatSettings(Choice):
    pass


FORMATS = Registry[FormatSettings]("annotation format", FormatSettings, {})
AnnotationFormat = Annotated[SerializeAsAny[FormatSettings], BeforeValidator(FORMATS.validate)]
