"""Read anyone's predictions, and match their ids to a corpus."""

import difflib
import logging
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from vidcap.corpus.assemble import MAX_CAPTION_CHARACTERS, clean
from vidcap.corpus.clips import Corpus, references
from vidcap.corpus.columns import columns, heading_key
from vidcap.corpus.document import Document
from vidcap.corpus.gather import SUFFIXES, gather
from vidcap.corpus.names import normal_name, without_extension
from vidcap.corpus.rows import DELIMITERS, first_rows, text_rows
from vidcap.corpus.values import text
from vidcap.errors import VidcapError

logger = logging.getLogger(__name__)

_FORMS = "Give COCO results, a JSON object of id: caption, or lines of id<TAB>caption."
_PREDICTION = re.compile("(pred|predicted|prediction|generated|hyp|hypothesis|output)(caption)?")
Prediction = tuple[str, str, str]  # The id as it is written, the caption, and its place.


def read_predictions(path: Path, corpus: Corpus) -> dict[str, str]:
    """One caption for each predicted clip, by the corpus's id. Each must have references."""
    documents = gather([path], SUFFIXES)
    if len(documents) != 1:
        raise VidcapError(f"{path} holds {len(documents)} files of captions. Name exactly one.")
    (document,) = documents
    found = list(_from_table(document) if document.json is None else _from_json(document))
    if not found:
        raise document.error(f"there are no predictions here. {_FORMS}")
    if nameless := [place for name, _, place in found if not name.strip()]:
        raise document.error("no video is named. Give every caption its video's id.", nameless[0])
    ids = _ids(corpus)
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
    for name, caption, place in found:
        id = _resolve(name, ids) or name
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
    if isinstance(content, dict) and not _columns_of(list(content)):
        for name, caption in content.items():
            yield name, _caption(caption, document, f'"{name}"'), f'"{name}"'
        return
    for number, record in enumerate(content if isinstance(content, list) else [content], 1):
        place = f"item {number}"
        found = _columns_of(list(record), document, place) if isinstance(record, dict) else None
        if not found:
            raise document.error(f'"image_id" and "caption" are needed here. {_FORMS}', place)
        name, caption = (list(record.values())[index] for index in found)
        yield text(name, document, place), _caption(caption, document, place), place


def _caption(value: Any, document: Document, place: str) -> str:
    if isinstance(value, list) and len(value) == 1:  # As pycocoevalcap takes them.
        value = value[0]
    if isinstance(value, dict):
        value = value.get("caption", value)
    if isinstance(value, list | dict):
        raise document.error(f"this should be one caption. {_FORMS}", place)
    return text(value, document, place)


def _from_table(document: Document) -> Iterator[Prediction]:
    delimiter, first, found, width = _layout(document)
    for line, cells in text_rows(document, delimiter, first):
        if len(cells) == 1 and cells[0].startswith("# "):
            continue
        if any(map(str.strip, cells[width:])):
            problem = f"it has more than {width} columns. Quote the caption, or add a header row."
            raise document.error(problem, f"line {line}")
        cells += [""] * width  # Editors strip the tab before an empty caption.
        yield cells[found[0]], cells[found[1]], f"line {line}"


def _layout(document: Document) -> tuple[str, int, tuple[int, int], int]:
    """The delimiter, the first line of data, the columns of id and caption, and the width."""
    for delimiter in DELIMITERS:
        for line, cells in first_rows(document, delimiter):
            if found := _columns_of(cells, document, f"line {line}"):
                return delimiter, line + 1, found, len(cells)
    if "\t" not in document.text:
        raise document.error(f"no ids and captions were found. {_FORMS}")
    return "\t", 1, (0, 1), 2


def _columns_of(
    headings: Sequence[str], document: Document | None = None, place: str = ""
) -> tuple[int, int] | None:
    """Which headings are the id and the caption. With `document`, ambiguous ones are an error."""
    roles = columns(tuple(headings)).roles
    predicted = [i for i, each in enumerate(headings) if _PREDICTION.fullmatch(heading_key(each))]
    ids, captions = roles.get("video"), predicted or roles.get("caption")
    if not ids or not captions:
        return None
    for role, indices in (("id", ids), ("prediction", captions)):
        if document and len(indices) > 1:
            first, second = (headings[index] for index in indices[:2])
            raise document.error(f'"{first}" and "{second}" could be the {role}. Keep one.', place)
    return ids[0], captions[0]
