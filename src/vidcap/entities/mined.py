"""What mining found in one split, before any threshold."""

from dataclasses import dataclass
from pathlib import Path

from vidcap.files.formats import Format

_MINED = Format("mined_entities", 1)


@dataclass(frozen=True)
class Mined:
    entities: dict[str, list[str]]  # Of each clip that has captions, sorted.
    groups: dict[str, str]  # Of every clip, so that folds can keep a recording together.

    def save(self, path: Path) -> None:
        _MINED.write(path, vars(self))

    @classmethod
    def load(cls, path: Path) -> "Mined":
        return cls(**_MINED.read(path))
