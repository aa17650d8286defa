"""Settings for reading annotations, and the registry of their formats."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field, SerializeAsAny

from vidcap.config.base import Choice, OneOrMore, Positive, Settings
from vidcap.config.registry import Registry

MAX_BAD_ROWS = 0.05
# A heading, a path such as `data.video`, or a column's number in a table without a header.
FieldName = Annotated[str, BeforeValidator(lambda name: str(name) if type(name) is int else name)]


class Columns(Settings):
    """Which field holds what. Whatever is left unsaid is inferred."""

    video: FieldName | None = None
    caption: OneOrMore[FieldName] = ()
    id: FieldName | None = None  # Another name for the clip, which predictions may use.
    split: FieldName | None = None
    group: FieldName | None = None
    start: FieldName | None = None
    end: FieldName | None = None
    duration: FieldName | None = None  # The segment's, in place of its end.
    segment: FieldName | None = None  # Start and end in one field.
    unit: Literal["seconds", "milliseconds", "frames"] | None = None
    fps: Positive | str | None = None  # A number, or the field that holds it.
    separator: Annotated[str, Field(min_length=1)] | None = None  # Between the captions of a cell.
    ignore: OneOrMore[FieldName] = ()


class FormatSettings(Choice):
    """Names a format. A user's format subclasses it to have keys of its own."""


# Detection tries them in this order, so the general ones come last.
FORMATS = Registry[FormatSettings](
    "annotation format",
    FormatSettings,
    {
        "msrvtt": ("vidcap.corpus.formats.published:MsrVtt", FormatSettings),
        "coco": ("vidcap.corpus.formats.published:Coco", FormatSettings),
        "vatex": ("vidcap.corpus.formats.published:Vatex", FormatSettings),
        "msvd": ("vidcap.corpus.formats.msvd:Msvd", FormatSettings),
        "json": ("vidcap.corpus.formats.general:General", FormatSettings),
        "table": ("vidcap.corpus.formats.general:General", FormatSettings),
    },
)
AnnotationFormat = Annotated[SerializeAsAny[FormatSettings], BeforeValidator(FORMATS.validate)]
