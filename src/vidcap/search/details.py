"""What a search found beyond each video's best caption. Reading it needs no torch."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path

from vidcap.files.formats import Format, damaged

_DETAILS = Format("caption_details", 1)


@dataclass(frozen=True)
class Details:
    ranked: list[tuple[str, float]]  # The n best captions with their scores, the best first.
    words: list[str] = field(default_factory=list)  # The best one's tokens; under BPE, pieces.
    attention: list[list[float]] | None = None  # (words, rows), if a member attends to features.
    times: list[float] | None = None  # (rows,), in seconds from the clip's start.


def save_details(path: Path, details: Mapping[str, Details]) -> None:
    _DETAILS.write(path, {"videos": {id: asdict(each) for id, each in details.items()}})


def load_details(path: Path) -> dict[str, Details]:
    try:
        return {
            id: Details(**{**each, "ranked": [tuple(pair) for pair in each["ranked"]]})
            for id, each in _DETAILS.read(path)["videos"].items()
        }
    except (AttributeError, KeyError, TypeError) as error:
        raise damaged(path, repr(error)) from error
