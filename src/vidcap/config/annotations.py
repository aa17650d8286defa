"""Settings for reading annotations, and the registry of their formats."""

from typing import Annotated

from pydantic import BeforeValidator, SerializeAsAny

from vidcap.config.base import Choice
from vidcap.config.registry import Registry


class FormatSettings(Choice):
    """Names a format. A user's format subclasses it to have keys of its own."""


# Detection tries them in this order, so the general ones come last.
FORMATS = Registry[FormatSettings](
    "annotation format",
    FormatSettings,
    {
        "msrvtt": ("vidcap.corpus.formats.msrvtt:MsrVtt", FormatSettings),
        "coco": ("vidcap.corpus.formats.coco:Coco", FormatSettings),
        "vatex": ("vidcap.corpus.formats.vatex:Vatex", FormatSettings),
        "msvd": ("vidcap.corpus.formats.msvd:Msvd", FormatSettings),
        "json": ("vidcap.corpus.formats.records:Records", FormatSettings),
        "table": ("vidcap.corpus.formats.table:Table", FormatSettings),
    },
)
AnnotationFormat = Annotated[SerializeAsAny[FormatSettings], BeforeValidator(FORMATS.validate)]
