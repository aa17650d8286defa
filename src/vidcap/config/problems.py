"""Collecting all that is wrong with a config, to report it at once and by key."""

from collections.abc import Iterable
from typing import Any, TypeVar

from pydantic import ValidationError

from vidcap.config.base import Settings, suggestion
from vidcap.errors import VidcapError

S = TypeVar("S", bound=Settings)


class Problems:
    def __init__(self) -> None:
        self.found: dict[str, str] = {}

    def add(self, key: str, message: str) -> None:
        self.found.setdefault(key, message)

    def unknown(self, key: str, kind: str, name: object, known: Iterable[str]) -> None:
        message = f'there is no {kind} "{name}". {suggestion(str(name), known)}'
        self.found[key] = f"{self.found[key]} Also, {message}" if key in self.found else message

    def validate(self, kind: type[S], raw: Any, key: str) -> S | None:
        try:
            return kind.model_validate(raw)
        except ValidationError as error:
            for problem in error.errors():
                path = [str(part) for part in problem["loc"] if _is_key(part)]
                self.add(".".join(filter(None, [key, *path])), _reworded(problem))
            return None

    def raise_any(self) -> None:
        if self.found:
            lines = [f"  {key}: {message}" for key, message in self.found.items()]
            count = f"{len(lines)} problem{'s' * (len(lines) > 1)}"
            raise VidcapError("\n".join([f"The config has {count}:", *lines]))


def _is_key(part: str | int) -> bool:
    # pydantic also puts the branch of a union that it tried into the path.
    return isinstance(part, int) or not ("[" in part or part in ("str", "Download"))


def _reworded(problem: Any) -> str:
    message = str(problem["msg"]).removeprefix("Value error, ")
    if problem["type"] == "missing":
        return "is required."
    if problem["type"] in ("model_type", "dict_type"):
        message = "Input should be a mapping of keys to values"
    if problem["type"] == "string_type" and isinstance(problem["input"], bool | int | float):
        return f"is read as {str(problem['input']).lower()}, not as text. Put quotes around it."
    if problem["type"] in ("too_short", "string_too_short"):
        return "is empty."
    if message.startswith("Input "):
        message = message.removeprefix("Input ").partition(", unable to")[0]
        message = f"is {problem['input']!r}, but {message}"
    return message if message.endswith((".", "?")) else f"{message}."
