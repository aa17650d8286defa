"""A table from a name to `module:Class` and its settings, which imports nothing until asked."""

import importlib
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from vidcap.config.base import Choice, suggestion
from vidcap.errors import VidcapError

C = TypeVar("C", bound=Choice)


def is_plugin(name: str) -> bool:
    """Whether a name is a user's `module:Class`, and so runs code that is not vidcap's."""
    return ":" in name


def allow_local_plugins() -> None:
    """Let a user's `module:Class` lie in the working directory, beside their config."""
    if "." not in sys.path:
        sys.path.append(".")


@dataclass(frozen=True)
class Registry(Generic[C]):
    kind: str
    base: type[C]
    entries: Mapping[str, tuple[str, type[C]]]

    def validate(self, value: Any) -> C:
        """Turn a name, or a mapping with a `name`, into that entry's settings."""
        if isinstance(value, self.base):
            return value
        if isinstance(value, str):
            value = {"name": value}
        if not isinstance(value, Mapping) or not isinstance(value.get("name"), str):
            raise ValueError(f"should be a {self.kind}'s name, or a mapping with a `name`")
        try:
            return self.settings_class(value["name"]).model_validate(value)
        except VidcapError as error:
            raise ValueError(str(error)) from error

    def create(self, settings: C, *args: Any, **kwargs: Any) -> Any:
        """Make the entry, as `Class(settings, ...)`."""
        return self.load(settings.name)(settings, *args, **kwargs)

    def settings_class(self, name: str) -> type[C]:
        if name in self.entries:
            return self.entries[name][1]
        found = getattr(self.load(name), "Settings", self.base)
        if not (isinstance(found, type) and issubclass(found, self.base)):
            base = f"{self.base.__module__}.{self.base.__name__}"
            raise VidcapError(f"{name}.Settings must be a subclass of {base}.")
        return found

    def module(self, name: str) -> str:
        return self._target(name).partition(":")[0]

    def load(self, name: str) -> Any:
        module, _, attribute = self._target(name).partition(":")
        try:
            return getattr(importlib.import_module(module), attribute)
        except Exception as error:  # Importing a user's module can raise anything.
            if not is_plugin(name):
                raise
            raise VidcapError(
                f'the {self.kind} "{name}" could not be imported ({type(error).__name__}: '
                f"{error}). Check the name, and that the module is installed or on PYTHONPATH."
            ) from error

    def _target(self, name: str) -> str:
        if is_plugin(name):
            return name
        if name not in self.entries:
            raise VidcapError(f'there is no {self.kind} "{name}". {suggestion(name, self.entries)}')
        return self.entries[name][0]
