"""What the comparison page and the tally share: the questions, and the key to the blinding."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self

from vidcap.files.digests import digest
from vidcap.files.formats import Format, damaged

ANSWERS = Format("answers", 1)
_KEY = Format("comparison_key", 1)

CRITERIA = {
    "relevance": "Which caption better matches what happens in the video?",
    "coherence": "Which is more logical, fluent and readable, whatever the video shows?",
}


@dataclass(frozen=True)
class Item:
    id: str
    a: str  # The first system's caption.
    b: str
    a_first: bool  # On the page.


@dataclass(frozen=True)
class Key:
    systems: tuple[str, ...]  # a, then b.
    items: tuple[Item, ...]

    @property
    def comparison(self) -> str:
        """Ties a file of answers to this key."""
        return digest(asdict(self))

    def save(self, path: Path) -> None:
        _KEY.write(path, {"comparison": self.comparison, **asdict(self)}, indent=1)

    @classmethod
    def load(cls, path: Path) -> Self:
        content = _KEY.read(path)
        try:
            return cls(tuple(content["systems"]), tuple(Item(**row) for row in content["items"]))
        except (KeyError, TypeError) as error:
            raise damaged(path, repr(error)) from error
