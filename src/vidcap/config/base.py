"""What all settings share: they are immutable, and a wrong key is an error with a suggestion."""

import difflib
import re
from collections.abc import Iterable
from typing import Annotated, Any, Self, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ModelWrapValidatorHandler,
    ValidationError,
    model_validator,
)
from pydantic_core import InitErrorDetails, PydanticCustomError

T = TypeVar("T")


def _number(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError(f"should be a number, not {str(value).lower()}")
    if isinstance(value, str) and re.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)[eE][-+]?\d+", value):
        return float(value)  # YAML leaves 1e2 as text.
    return value


def _listed_once(values: tuple[Any, ...]) -> tuple[Any, ...]:
    if not values:
        raise ValueError("is empty; give at least one")
    for value in values:
        if values.count(value) > 1:
            raise ValueError(f"lists {value} twice")
    return values


def _split(value: Any) -> Any:
    """`xe, best` is a list too, where no item can hold a comma."""
    return [each.strip() for each in value.split(",")] if isinstance(value, str) else value


# A folder or a column may be named like a number.
Text = Annotated[str, BeforeValidator(lambda value: str(value) if type(value) is int else value)]
Place = Annotated[Text, Field(min_length=1)]  # A path or a URL.
Number = Annotated[T, BeforeValidator(_number)]
Count = Annotated[Number[int], Field(ge=1)]
Whole = Annotated[Number[int], Field(ge=0)]
Positive = Annotated[Number[float], Field(gt=0)]
NonNegative = Annotated[Number[float], Field(ge=0)]
Share = Annotated[Number[float], Field(ge=0, le=1)]
Dropout = Annotated[Number[float], Field(ge=0, lt=1)]
OneOrMore = Annotated[
    tuple[T, ...],
    BeforeValidator(lambda value: value if isinstance(value, list | tuple) else [value]),
]
Distinct = Annotated[OneOrMore[T], BeforeValidator(_split), AfterValidator(_listed_once)]


def suggestion(wrong: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest name, or all of them if none is near."""
    names = sorted(known)
    nearest = difflib.get_close_matches(wrong.lower(), names, n=1)
    return f'Did you mean "{nearest[0]}"?' if nearest else f"Use one of: {', '.join(names)}."


class Settings(BaseModel):
    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, serialize_by_alias=True, defer_build=True
    )

    @model_validator(mode="wrap")
    @classmethod
    def _suggest_keys(cls, value: Any, handler: ModelWrapValidatorHandler[Self]) -> Self:
        try:
            return handler(value)
        except ValidationError as error:
            keys = [field.alias or name for name, field in cls.model_fields.items()]
            problems = []
            for problem in error.errors():
                kind, message = problem["type"], problem["msg"]
                if kind == "extra_forbidden":
                    kind = "unknown_key"
                    message = f"unknown key. {suggestion(str(problem['loc'][-1]), keys)}"
                reworded = PydanticCustomError(kind, "{message}", {"message": message})
                problems.append(
                    InitErrorDetails(type=reworded, loc=problem["loc"], input=problem["input"])
                )
            raise ValidationError.from_exception_data(cls.__name__, problems) from None


class Choice(Settings):
    """The settings of one entry of a registry: its name, and in subclasses its own keys."""

    name: str
