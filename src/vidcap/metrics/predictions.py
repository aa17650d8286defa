"""Read anyone's predictions, and match their ids to a corpus."""

import difflib
import logging
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

from vidcap.corpus.assemble import MAX_CAPTION_CHARACTERS, clean
from vidcap.corpus.clips import Corpus, references
from vidcap.corpus.columns import ABOUT, columns, heading_words
from vidcap.corpus.document import Document
from vidcap.corpus.gather import SUFFIXES, gather
from vidcap.corpus.names import folders, normal_name, without_extension
from vidcap.corpus.rows import DELIMITERS, first_rows, text_rows
from vidcap.corpus.values import text
from vidcap.errors import VidcapError

logger = logging.getLogger(__name__)

_FORMS = "Give COCO results, a JSON object of id: caption, or lines of id<TAB>caption."
# Each of these is one word of a heading.
_TEXT = "((caption|text|sentence)s?)?"
_PREDICTION = re.compile(
    "(pred(s|icted|ictions?)?|gen|generat(ed|ions?)|hyps?|hypothes[ie]s|outputs?|cands?|"
    f"candidates?|responses?){_TEXT}"
)
_REFERENCE = re.compile(
    f"(refs?|references?|gts?|gold|ground|(ground)?truth|true|targets?|human|expected){_TEXT}"
)
_NO_CAPTION = re.compile(
    f"{ABOUT.pattern}|time|(log)?probs?|confidence|prompt|question|instruction"
)
_SENTENCE = re.compile(r"[^\W\d]+ [^\W\d]+ [^\W\d]+")
Prediction = tuple[str, str, str]  # The id as it is written, the caption, and its place.


def read_predictions(path: Path, corpus: Corpus) -> dict[str, str]:
    """One caption for each predicted clip, by the corpus's id. Each must have references."""
    documents = gather([path], SUFFIXES)
    if len(documents) != 1:
        raise VidcapError(f"{path} holds {len(documents)} files of captions. Name exactly one.")
    (document,) = documents
    ids = _ids(corpus)
    found = list(_from_table(document, ids) if document.json is None else _from_json(document))
    if not found:
        raise document.error(f"there are no predictions here. {_FORMS}")
    if nameless := [place for name, _, place in found if not name.strip()]:
        raise document.error("no video is named. Give every caption its video's id.", nameless[0])
    if unknown := [(name, place) for name, _, place in found if _resolve(name, ids) is None]:
        name, place = unknown[0]
        example = difflib.get_close_matches(name, ids, n=1, cutoff=0)
        raise document.error(
            f'"{name[:80]}" has no references ({len(unknown)} of {len(found)} ids have none). '
            "Add their annotations, or leave them out."
            + (f' The nearest id that has any is "{example[0]}".' if example else ""),
            place,
        )
    captions: dict[str, str] = {}
    places: dict[str, str] = {}
    videos = {clip.id: clip.video for clip in corpus.clips}
    named = {folder for video in videos.values() for folder in folders(video)}
    for name, caption, place in found:
        id = _resolve(name, ids) or name
        stated, real = folders(normal_name(name)), folders(videos[id])
        if real - stated and (stated - real) & named:
            problem = f'"{name}" has no references: "{videos[id]}" is in another folder.'
            raise document.error(f"{problem} Add its annotations, or leave it out.", place)
        if id in captions:
            raise document.error(f'"{name}" already has a caption ({places[id]}). Keep one.', place)
        if len(caption) > MAX_CAPTION_CHARACTERS:
            limit = f"{MAX_CAPTION_CHARACTERS:,} characters"
            raise document.error(f"the caption has over {limit}. Shorten it.", place)
        captions[id], places[id] = clean(caption), place
    if empty := [id for id, caption in captions.items() if not caption]:
        document.warn(
            f'{len(empty)} captions, such as that of "{empty[0]}", are empty and score 0.'
        )
    for warning in document.warnings:
        logger.warning(warning)
    return captions


def _ids(corpus: Corpus) -> dict[str, str]:
    """From each name of a clip that has references to its id."""
    known = references(corpus.clips)
    aliases = {alias: id for alias, id in corpus.aliases.items() if id in known}
    return aliases | {id: id for id in known}


def _resolve(name: str, ids: dict[str, str]) -> str | None:
    """A name may have folders that the id lacks, and an extension."""
    rest = normal_name(clean(name))
    spellings = [name.strip()]
    while rest:
        spellings += [rest, without_extension(rest)]
        rest = rest.partition("/")[2]
    return next((ids[spelling] for spelling in spellings if spelling in ids), None)


def _from_json(document: Document) -> Iterator[Prediction]:
    def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        # Left to itself, the parser silently keeps the last.
        for key, count in Counter(key for key, _ in pairs).items():
            if count > 1:
                raise document.error(f'an object has "{key}" twice. Keep one.')
        return dict(pairs)

    content = document.parse_json(without_repeats)
    if isinstance(content, dict) and not _is_header(list(content)):
        for name, caption in content.items():
            yield name, _caption(caption, document, f'"{name}"'), f'"{name}"'
        return
    for number, record in enumerate(content if isinstance(content, list) else [content], 1):
        place = f"item {number}"
        if not isinstance(record, dict) or not _is_header(list(record)):
            raise document.error(f'"image_id" and "caption" are needed here. {_FORMS}', place)
        values = list(record.values())
        name, caption = (values[i] for i in _columns_of(list(record), values, document, place))
        yield text(name, document, place), _caption(caption, document, place), place


def _caption(value: Any, document: Document, place: str) -> str:
    if isinstance(value, list) and len(value) == 1:  # As pycocoevalcap takes them.
        value = value[0]
    if isinstance(value, dict):
        value = value.get("caption", value)
    if isinstance(value, list | dict):
        raise document.error(f"this should be one caption. {_FORMS}", place)
    return text(value, document, place)


def _from_table(document: Document, ids: dict[str, str]) -> Iterator[Prediction]:
    delimiter, first, found, width = _layout(document, ids)
    for line, cells in text_rows(document, delimiter, first):
        if len(cells) == 1 and cells[0].startswith("# "):
            continue
        if any(map(str.strip, cells[width:])):
            problem = f"it has more than {width} columns. Quote the caption, or add a header row."
            raise document.error(problem, f"line {line}")
        cells += [""] * width  # Editors strip the tab before an empty caption.
        yield cells[found[0]], cells[found[1]], f"line {line}"


def _layout(document: Document, ids: dict[str, str]) -> tuple[str, int, tuple[int, int], int]:
    """The delimiter, the first line of data, the columns of id and caption, and the width."""
    for delimiter in DELIMITERS:
        rows = first_rows(document, delimiter)
        for index, (line, cells) in enumerate(rows):
            if _is_header(cells):
                sample = rows[index + 1][1] if index + 1 < len(rows) else []
                found = _columns_of(cells, sample, document, f"line {line}")
                return delimiter, line + 1, found, len(cells)
            if any(map(str.strip, cells[1:])) and _resolve(cells[0], ids):
                break  # The data has begun.
    if "\t" not in document.text:
        raise document.error(f"no ids and captions were found. {_FORMS}")
    first = 1
    for line, (name, *rest) in first_rows(document, "\t"):
        if any(map(str.strip, rest)) or _resolve(name, ids) or _resolve(name.split()[0], ids):
            break
        first = line + 1
        if not name.startswith("# "):
            document.warn(f'line {line}, "{name[:60]}", is taken for a title.')
    return "\t", first, (0, 1), 2


def _with_word(pattern: re.Pattern[str], headings: Sequence[str]) -> list[int]:
    worded = enumerate(map(heading_words, headings))
    return [index for index, words in worded if any(map(pattern.fullmatch, words))]


@lru_cache(maxsize=64)
def _kinds(headings: tuple[str, ...]) -> tuple[list[int], list[int], list[int]]:
    """The columns named as predictions, those named as references, and all that may be ours."""
    references = _with_word(_REFERENCE, headings)
    taken = {*references, *_with_word(_NO_CAPTION, headings), *columns(headings).roles["video"]}
    free = [index for index in range(len(headings)) if index not in taken]
    return [i for i in _with_word(_PREDICTION, headings) if i in free], references, free


def _is_header(headings: Sequence[str]) -> bool:
    header = columns(tuple(headings))
    if "video" not in header.roles:
        return False
    predicted, references, _ = _kinds(header.headings)
    named = (index for index in predicted + references if len(headings[index].split()) <= 4)
    return header.complete or next(named, None) is not None


def _columns_of(
    headings: Sequence[str], sample: Sequence[Any], document: Document, place: str
) -> tuple[int, int]:
    """Which headings are the id and the prediction. `sample` is a row under them."""
    header = columns(tuple(headings))
    ids, (captions, _, free) = header.roles["video"], _kinds(header.headings)
    if not captions:  # A plain `caption` is the prediction only if nothing else could be.
        others = [headings[index] if index in free else "" for index in range(len(headings))]
        captions = columns(tuple(others)).roles.get("caption", [])
        if not captions:
            problem = "no column holds predictions, and references are not scored."
            raise document.error(f"{problem} Name the model's column `prediction`.", place)
        prose = (i for i in free if i < len(sample) and _SENTENCE.match(str(sample[i])))
        captions = list(dict.fromkeys([*captions, *prose]))
    for role, indices in (("id", ids), ("prediction", captions)):
        if len(indices) > 1:
            first, second = (headings[index] for index in indices[:2])
            problem = f'"{first}" and "{second}" could be the {role}.'
            raise document.error(f"{problem} Keep only one of them.", place)
    return ids[0], captions[0]
