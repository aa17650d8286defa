"""The second step of reading: from nested records to flat rows.

`expand` turns all that stands for a list or an object into one. `fields_of` then lists the
fields, by path. Once some have roles, `unnest` gives a row for each clip in a record.
"""

import ast
import json
import re
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

from vidcap.corpus.document import BadRowError
from vidcap.corpus.headings import is_heading
from vidcap.corpus.times import is_span, span_ends

Path = tuple[str, ...]  # The keys that lead to a field. Lists on the way have no key.
Fields = dict[Path, list[Any]]  # Each field's values.
Row = dict[str, Any]  # By role. The captions are a list.
Tree = dict[str, tuple[str | None, "Tree"]]  # Each key that is read: its role, and its own keys.

_CLOSERS = {"[": "]", "{": "}", "(": ")"}
_SPEAKERS = {"gpt": "assistant", "model": "assistant", "bot": "assistant", "human": "user"}
_TAGS = (("role", "content"), ("from", "value"), ("from_name", "value"))
_ITEM = re.compile(r"""('(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+"|[\d.]++|[]}])(\s++(?=['"[{\d]))?""")
_SET = re.compile(r"""\{(\s*+('(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+"),?)++\}\s*""")
_SERIAL = re.compile(r"[0-9a-f-]{8,}|\d+")


def expand(value: Any) -> Any:
    """Parse serialised cells, name chat turns by their speakers, and list numbered keys' values."""
    if isinstance(value, str):
        parsed = _parsed(value) if value[:1] in _CLOSERS else None
        return value if parsed is None else expand(parsed)
    if isinstance(value, list | tuple):
        return [expand(each) for each in value]
    if not isinstance(value, dict):
        return value
    if value.get("was_cancelled") is True:  # An annotation that was skipped in Label Studio.
        return None
    for tag, content in _TAGS:
        if content in value and isinstance(name := value.get(tag), str):
            return {_SPEAKERS.get(name.lower(), name.lower()): expand(value[content])}
    value = {str(key): expand(each) for key, each in value.items()}
    first = next(iter(value), "")
    if not _SERIAL.search(first) or is_heading(first):
        return value
    if all(map(is_span, value)):
        records = (each if isinstance(each, dict) else {"caption": each} for each in value.values())
        return [{"segment": key, **record} for key, record in zip(value, records, strict=True)]
    return list(value.values()) if len({_SERIAL.sub("#", key) for key in value}) == 1 else value


def is_turn(record: dict[str, Any]) -> bool:
    return any(tag in record and content in record for tag, content in _TAGS)


def _parsed(cell: str) -> Any:
    """A list or an object as JSON, Python or NumPy prints it; None if the cell is only text."""
    if not cell.rstrip().endswith(_CLOSERS[cell[0]]):
        return None
    with suppress(ValueError, RecursionError):
        return json.loads(cell)
    # NumPy leaves out the commas, and Python would then join the strings.
    literal = _ITEM.sub(lambda item: item[1] + "," * bool(item[2]), cell)
    if _SET.fullmatch(cell):  # As Python prints a set, and PostgreSQL an array.
        literal = f"[{literal.rstrip()[1:-1]}]"
    with (
        warnings.catch_warnings(action="ignore"),
        suppress(SyntaxError, ValueError, TypeError, MemoryError, RecursionError),
    ):
        value = ast.literal_eval(literal)
        return value if isinstance(value, list | tuple | dict) else None
    return None


def expand_records(records: Sequence[dict[str, Any]]) -> None:
    """Expand the values of records that have the same keys. Plain columns cost next to nothing."""
    for key in records[0]:
        for record in records:
            value = record[key]
            if type(value) is not str or value[:1] in _CLOSERS:
                record[key] = expand(value)


def fields_of(records: Sequence[Mapping[str, Any]], within: Path = ()) -> Fields:
    columns = defaultdict(list)
    for record in records:
        for key, value in record.items():
            columns[key].append(value)
    fields = {}
    for key, values in columns.items():
        path = (*within, key)
        nests = not {list, dict}.isdisjoint(map(type, values))
        objects = list(_objects(values)) if nests else []
        if objects:
            values = [rest for value in values if (rest := _without_objects(value))]
        if values:
            fields[path] = values
        fields |= fields_of(objects, path)
    return fields


def _objects(value: Any) -> Iterator[dict[str, Any]]:
    if isinstance(value, dict):
        yield value
    elif isinstance(value, list):
        for each in value:
            if isinstance(each, list | dict):
                yield from _objects(each)


def _without_objects(value: Any) -> Any:
    if isinstance(value, list):
        return [rest for each in value if (rest := _without_objects(each))]
    return None if isinstance(value, dict) else value


def tree_of(roles: Mapping[str, Sequence[Path]]) -> Tree:
    tree: Tree = {}
    for role, paths in roles.items():
        for *parents, key in paths:
            branch = tree
            for parent in parents:
                branch = branch.setdefault(parent, (None, {}))[1]
            branch[key] = role, branch.get(key, (None, {}))[1]
    return tree


def unnest(record: Mapping[str, Any], tree: Tree, texts: Callable[[Any], list[str]]) -> list[Row]:
    """A single value holds for all the captions beside and below it. A list gives one to each."""
    shared: Row = {}
    parallel: dict[str, list[Row]] = {}
    captions: list[str] = []
    nested: list[Row] = []
    is_single = False
    for key, (role, branch) in tree.items():
        value = record.get(key)
        if branch:
            rows = [row for each in _objects(value) for row in unnest(each, branch, texts) if row]
            if any("caption" in row for row in rows):
                videos = [row for row in rows if row.keys() == {"video"}]
                if len(videos) == 1 == sum("video" in row for row in rows):  # In a chat's question.
                    shared |= rows.pop(rows.index(videos[0]))
                nested += rows
            elif len(rows) == 1:
                shared |= rows[0]
            elif rows:
                parallel[key] = rows
            value = _without_objects(value)
        if role is None or value is None or value == "":
            continue
        if role == "caption":
            captions += texts(value)
            is_single = isinstance(value, str)
        elif role == "segment" and not (isinstance(value, list) and _are_spans(value)):
            shared |= span_ends(value)
        elif role == "segment":
            parallel[key] = [span_ends(each) for each in value]
        elif isinstance(value, list) and len(value) > 1:
            parallel[key] = [{role: each} for each in value]
        elif value != []:
            shared[role] = value[0] if isinstance(value, list) else value

    if not any(parallel.values()):
        if parallel and not (nested or captions):
            return []  # No segments, and no captions for them.
        own = [{**shared, "caption": captions}] if captions else []
        return [shared | row for row in nested] + own or [shared]
    rows = nested + [{"caption": [caption]} for caption in captions]
    most = max(map(len, parallel.values()))
    if len(rows) == 1 and is_single and all(tree[key][0] == "segment" for key in parallel):
        rows *= most  # One caption, for each of the moments that show it.
    rows = [shared | row for row in rows or [{}] * most]
    for key, parts in parallel.items():
        if len(parts) != len(rows):
            counts = f"{len(parts)} values for {len(rows)} captions"
            raise BadRowError(f'"{key}" has {counts}. Give one for each caption.')
        for row, part in zip(rows, parts, strict=True):
            row |= part
    return rows


def _are_spans(values: list[Any]) -> bool:
    return not values or isinstance(values[0], list) or is_span(values[0])
