"""What `vidcap caption` prints for one file, as lines or as JSON."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from vidcap.errors import VidcapError

if TYPE_CHECKING:
    from vidcap.systems.system import Description


@dataclass(frozen=True)
class Columns:
    """What is shown besides the path and the caption."""

    times: bool
    best: int | None
    entities: bool

    def lines(self, path: Path, descriptions: Sequence["Description"]) -> str:
        """path, [start, end,] caption, [score,] [entities]: a line for each caption."""
        if set(str(path)) & set("\t\r\n"):
            raise VidcapError(f"{str(path)!r} has a tab or a line break in its name. Use --json.")
        rows = []
        for each in descriptions:
            times = [f"{each.start:.3f}", f"{each.end:.3f}"] if self.times else []
            entities = [", ".join(name for name, _ in each.entities)] if self.entities else []
            for caption, score in each.best[: self.best or 1]:
                scores = [f"{score:.4f}"] if self.best else []
                rows.append([str(path), *times, caption, *scores, *entities])
        return "".join("\t".join(row) + "\n" for row in rows)

    def record(self, path: Path, description: "Description") -> dict[str, Any]:
        record: dict[str, Any] = {"path": str(path)}
        if description.start is not None or description.end is not None:
            record |= {"start": description.start or 0.0, "end": description.end}
        record["caption"] = description.caption
        if self.best:
            record["best"] = _scored("caption", description.best[: self.best])
        if self.entities:
            record["entities"] = _scored("entity", description.entities)
        return record


def _scored(key: str, pairs: Sequence[tuple[str, float]]) -> list[dict[str, Any]]:
    return [{key: text, "score": round(score, 4)} for text, score in pairs]
