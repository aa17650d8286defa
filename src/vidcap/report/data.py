"""The data report: what each split holds, which files are bad, and what the captioners miss."""

import csv
import io
import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self

from vidcap.corpus.clips import load_clips
from vidcap.features.copies import Copy
from vidcap.files.atomic import write_text
from vidcap.files.formats import Format, damaged
from vidcap.report.escape import spreadsheet
from vidcap.text.coverage import Coverage, coverage
from vidcap.text.vocabulary import Vocabulary

logger = logging.getLogger(__name__)

_REPORT = Format("data_report", 1)
COLUMNS = ("item", "split", "name", "value", "detail")
# Shares of the training split above which the report warns.
HIGH_UNKNOWN_TOKENS = 0.05
HIGH_WITH_UNKNOWN = 0.3
HIGH_CUT = 0.15


@dataclass(frozen=True)
class BadVideo:
    id: str
    split: str
    file: str | Path | None  # None if no file was found.
    cause: str


@dataclass(frozen=True)
class SplitCounts:
    split: str
    listed: int  # Videos in the annotations.
    videos: int  # Those that can be used.
    captions: int  # Of those.


@dataclass(frozen=True)
class VocabularyCoverage:
    label: str
    split: str
    size: int
    max_length: int
    coverage: Coverage


@dataclass(frozen=True)
class DataReport:
    splits: list[SplitCounts]
    bad: list[BadVideo]
    vocabularies: list[VocabularyCoverage]
    warnings: list[str]
    copies: list[Copy]
    bad_rows: Sequence[str] = ()  # Of the annotations: the file, the place and the cause of each.

    def leaks(self) -> list[str]:
        """What a reader of the scores must know, for each split that has copies."""
        found = []
        for counts in self.splits:
            if near := sum(c.split == counts.split and c.cosine is not None for c in self.copies):
                looks = "looks" if near == 1 else "look"
                found.append(
                    f"Of the {counts.videos} {counts.split} videos, {near} {looks} nearly the same "
                    f"as a training video, so the {counts.split} scores may be too high. The data "
                    "report lists them."
                )
        return found

    @classmethod
    def load(cls, path: Path) -> Self:
        content = _REPORT.read(path)
        try:
            return cls(
                [SplitCounts(**row) for row in content["splits"]],
                [BadVideo(**row) for row in content["bad"]],
                [
                    VocabularyCoverage(**row | {"coverage": Coverage(**row["coverage"])})
                    for row in content["vocabularies"]
                ],
                content["warnings"],
                [Copy(**row) for row in content.get("copies", ())],
                content.get("bad_rows", ()),
            )
        except (KeyError, TypeError) as error:
            raise damaged(path, repr(error)) from error


def write_data_report(
    clips: Mapping[str, Path],
    bad: Sequence[BadVideo],
    expected: Mapping[str, int],
    warnings: Sequence[str],
    vocabularies: Mapping[str, tuple[Path, int]],
    output_json: Path,
    output_tsv: Path,
    copies: Sequence[Copy] = (),
    bad_rows: Sequence[str] = (),
) -> None:
    """Write the report for programs, and for a spreadsheet.

    `expected` counts each split's videos in the annotations. `vocabularies` maps a label, such as
    the systems that share one, to its file and the decoder's length. `warnings` are recorded but
    not logged again.
    """
    bad_ids = {video.id for video in bad}
    splits, captions = [], {}
    for split, path in clips.items():
        loaded = load_clips(path)
        usable = [clip for clip in loaded if clip.id not in bad_ids]
        captions[split] = [caption for clip in usable for caption in clip.captions]
        if listed := expected.get(split, len(loaded)):
            splits.append(SplitCounts(split, listed, len(usable), len(captions[split])))

    covered = []
    for label, (path, max_length) in vocabularies.items():
        vocabulary = Vocabulary.load(path)
        for split in ("train", "val"):  # Settings are chosen by these figures, so not on test.
            if captions.get(split):
                shares = coverage(vocabulary, captions[split], max_length)
                covered.append(
                    VocabularyCoverage(label, split, len(vocabulary), max_length, shares)
                )

    found = [warning for each in covered if each.split == "train" for warning in _advice(each)]
    for warning in found:
        logger.warning(warning)
    if bad:
        logger.warning("Videos that can't be used: %d. %s says why.", len(bad), output_tsv)

    listed_bad = [BadVideo(v.id, v.split, str(v.file or ""), v.cause) for v in bad]
    report = DataReport(splits, listed_bad, covered, [*warnings, *found], list(copies), bad_rows)
    _REPORT.write(output_json, asdict(report), indent=1)
    _write_spreadsheet(output_tsv, report)


def _advice(each: VocabularyCoverage) -> Iterator[str]:
    shares = each.coverage
    if shares.unknown_rate > HIGH_UNKNOWN_TOKENS or shares.with_unknown > HIGH_WITH_UNKNOWN:
        yield (
            f"{each.label}: {shares.unknown_rate:.1%} of the training words are unknown, in "
            f"{shares.with_unknown:.0%} of the captions. Lower the system's "
            "`text.min_count`, or set `text.bpe_merges`."
        )
    if shares.cut > HIGH_CUT:
        yield (
            f"{each.label}: {shares.cut:.0%} of the training captions are cut at "
            f"{each.max_length} tokens. Raise the system's `captioner.max_length`."
        )


def _rows(report: DataReport) -> Iterator[tuple[object, ...]]:
    for counts in report.splits:
        yield "videos listed", counts.split, "", counts.listed, ""
        yield "videos usable", counts.split, "", counts.videos, ""
        yield "captions", counts.split, "", counts.captions, ""
    for each in report.vocabularies:
        where, shares = (each.split, each.label), each.coverage
        size, limit = f"vocabulary of {each.size}", f"at {each.max_length} tokens"
        yield "unknown words (%)", *where, round(100 * shares.unknown_rate, 2), size
        yield "captions with an unknown word (%)", *where, round(100 * shares.with_unknown, 2), size
        yield "captions cut (%)", *where, round(100 * shares.cut, 2), limit
    for warning in report.warnings:
        yield "warning", "", "", "", warning
    for video in report.bad:
        yield "bad video", video.split, video.id, video.file, video.cause
    for copy in report.copies:
        same = "the same file, which is left out of training"
        likeness = same if copy.cosine is None else f"features at cosine {copy.cosine}"
        yield "copy of a training video", copy.split, copy.id, copy.original, likeness
    for row in report.bad_rows:
        yield "bad row", "", "", "", row


def _write_spreadsheet(path: Path, report: DataReport) -> None:
    text = io.StringIO()
    writer = csv.writer(text, delimiter="\t", lineterminator="\n")
    writer.writerow(COLUMNS)
    for row in _rows(report):
        writer.writerow(spreadsheet(cell) if isinstance(cell, str) else cell for cell in row)
    write_text(path, "\ufeff" + text.getvalue())  # Without the mark, Excel garbles accents.
