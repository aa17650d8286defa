"""A blind comparison's key, and its answers counted: wins, a sign test, and raters' agreement."""

import json
import logging
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel, Field, ValidationError
from scipy.stats import binomtest

from vidcap.errors import VidcapError
from vidcap.files.digests import digest, file_digest
from vidcap.files.formats import Format, damaged, write_tsv
from vidcap.report.escape import spreadsheet
from vidcap.report.tables import decimals

ANSWERS = Format("answers", 1)
_KEY = Format("comparison_key", 1)

CRITERIA = {
    "relevance": "Which caption better matches what happens in the video?",
    "coherence": "Which is more logical, fluent and readable, whatever the video shows?",
}
logger = logging.getLogger(__name__)
COLUMNS = (
    *("criterion", "rater", "a", "b", "videos", "a_wins", "b_wins", "ties", "p"),
    *("agreement", "alpha"),
)
Vote = int  # 1 for system a, -1 for b, and 0 for not distinguishable.
_FOR_FIRST = {"first": 1, "second": -1, "tie": 0}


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
        """Another key that is there moves aside, since raters may have answered its page."""
        if path.exists():
            try:
                earlier = self.load(path).comparison
            except VidcapError:
                earlier = file_digest(path)
            if earlier != self.comparison:
                path.replace(_set_aside(path, earlier))
        _KEY.write(path, {"comparison": self.comparison, **asdict(self)}, indent=1)

    @classmethod
    def load(cls, path: Path) -> Self:
        content = _KEY.read(path)
        try:
            return cls(tuple(content["systems"]), tuple(Item(**row) for row in content["items"]))
        except (KeyError, TypeError) as error:
            raise damaged(path, repr(error)) from error


def _set_aside(key: Path, comparison: str) -> Path:
    return key.with_name(f"{key.stem}.{comparison}{key.suffix}")


class _Sheet(BaseModel):
    """What the page saves."""

    comparison: str
    sheet: str  # Drawn at random when a rater starts.
    rater: str = Field(pattern=r"\S")
    answers: list[dict[Literal["relevance", "coherence"], Literal["first", "second", "tie"]]]


@dataclass(frozen=True)
class Agreement:
    observed: float | None  # The chance that two raters of one video give the same answer.
    alpha: float | None  # Krippendorff's, for nominal data: 1 is full agreement and 0 is chance.


def tally(key: Path, answers: Sequence[Path], output: Path) -> None:
    """For each criterion, a row for all raters together and one for each.

    The answers may all be to an earlier page, whose key `Key.save` has set aside.
    """
    comparison, sheets = _read_sheets(answers, key)
    a, b = map(spreadsheet, comparison.systems)
    rows = []
    for criterion in CRITERIA:
        votes = {sheet.rater: _votes(sheet, criterion, comparison) for sheet in sheets}
        by_video = [
            given
            for item in range(len(comparison.items))
            if (given := [own[item] for own in votes.values() if item in own])
        ]
        agreed = agreement(by_video)
        row = {"criterion": criterion, "a": a, "b": b}
        figures = {"agreement": decimals(agreed.observed, 3), "alpha": decimals(agreed.alpha, 3)}
        # A video counts once, for the side with more votes: its raters are not independent trials.
        rows.append(row | {"rater": "all"} | _count(map(sum, by_video)) | figures)
        for rater, own in votes.items():
            rows.append(row | {"rater": spreadsheet(rater)} | _count(own.values()))
    write_tsv(output, COLUMNS, rows)


def agreement(by_video: Sequence[Sequence[Vote]]) -> Agreement:
    """Over the videos that have two votes or more."""
    units = [Counter(votes) for votes in by_video if len(votes) > 1]
    if not units:
        return Agreement(None, None)
    pooled = sum(units, Counter[Vote]())
    observed = sum(unit.total() * _same_pairs(unit) for unit in units) / pooled.total()
    expected = _same_pairs(pooled)
    return Agreement(observed, (observed - expected) / (1 - expected) if expected < 1 else None)


def _same_pairs(counts: Counter[Vote]) -> float:
    return sum(n * (n - 1) for n in counts.values()) / (counts.total() * (counts.total() - 1))


def _count(votes: Iterable[Vote]) -> dict[str, object]:
    signs = Counter((vote > 0) - (vote < 0) for vote in votes)
    decided = signs[1] + signs[-1]
    p = binomtest(signs[1], decided).pvalue if decided else 1
    counts = {"a_wins": signs[1], "b_wins": signs[-1], "ties": signs[0]}
    return {"videos": signs.total(), **counts, "p": f"{p:.4g}"}


def _votes(sheet: _Sheet, criterion: str, key: Key) -> dict[int, Vote]:
    return {
        index: _FOR_FIRST[choice] * (1 if item.a_first else -1)
        for index, (item, answer) in enumerate(zip(key.items, sheet.answers, strict=True))
        for question, choice in answer.items()
        if question == criterion
    }


def _read_sheets(paths: Sequence[Path], key_path: Path) -> tuple[Key, list[_Sheet]]:
    if not paths:
        raise VidcapError(
            f"{key_path}: there are no answers to tally. Send the page beside it to your raters, "
            "and collect the files that they save."
        )
    found = {path: _read_sheet(path) for path in paths}
    key = _key_of(found, key_path)
    sheets: dict[Path, _Sheet] = {}
    for path, sheet in found.items():
        if len(sheet.answers) != len(key.items):
            raise _malformed(path, f"it lists {len(sheet.answers)} videos of {len(key.items)}")
        for earlier, other in sheets.items():
            same_name = sheet.rater.strip().casefold() == other.rater.strip().casefold()
            if same_name or sheet.sheet == other.sheet:
                raise VidcapError(
                    f'{path} and {earlier} both hold the answers of "{other.rater}". Keep the '
                    "one that was saved last."
                )
        if gaps := sum(len(answer) < len(CRITERIA) for answer in sheet.answers):
            logger.warning("%s leaves %d of %d videos unfinished.", path, gaps, len(key.items))
        sheets[path] = sheet
    return key, list(sheets.values())


def _key_of(sheets: Mapping[Path, _Sheet], latest: Path) -> Key:
    earlier = latest.parent.glob(_set_aside(latest, "*").name)
    known = {file.stem.rpartition(".")[2]: file for file in earlier}
    if latest.exists() or not known:
        known[Key.load(latest).comparison] = latest
    first, *_ = sheets
    for path, sheet in sheets.items():
        if sheet.comparison not in known:
            raise VidcapError(
                f"{path} answers another comparison than {latest}: the systems, their captions "
                "or the sample differ. Move it away, or tally it with the key of its own page."
            )
    for path, sheet in sheets.items():
        if sheet.comparison != sheets[first].comparison:
            raise VidcapError(
                f"{path} and {first} answer different pages: the captions or the sample changed "
                "between them. Move one page's answers away, and tally each page's in turn."
            )
    if (file := known[sheets[first].comparison]) != latest:
        logger.warning("These answers are to an earlier page, whose captions are in %s.", file)
    return Key.load(file)


def _read_sheet(path: Path) -> _Sheet:
    try:
        content = json.loads(path.read_bytes())
    except OSError as error:
        raise VidcapError(f"{path} can't be read ({error.strerror}). Check the path.") from error
    except ValueError as error:
        raise _malformed(path, f"it is not JSON: {error}") from error
    # Checked here, since the usual advice, to delete a damaged file, would lose a rater's work.
    if not isinstance(content, dict) or any(content.get(k) != v for k, v in ANSWERS.header.items()):
        raise _malformed(path, f"it is not in answers format {ANSWERS.version}")
    try:
        return _Sheet.model_validate(content)
    except ValidationError as error:
        first = error.errors()[0]
        raise _malformed(path, f"{'.'.join(map(str, first['loc']))}: {first['msg']}") from error


def _malformed(path: Path, cause: str) -> VidcapError:
    return VidcapError(
        f"{path} is not as the comparison page saves it ({cause}). Move it away, or have its "
        "rater press Save again: the page keeps their answers."
    )
