"""From nested items to flat rows.

`tidy` leaves only lists, objects and plain values, and `fields_of` lists the fields in those. Once
some fields have roles, `rows_of` gives a row for each clip of an item.
"""

import ast
import json
import re
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from posixpath import dirname
from typing import Any

from vidcap.corpus.document import BadRowError
from vidcap.corpus.headings import is_heading, rank
from vidcap.corpus.names import normal_name
from vidcap.corpus.times import is_span
from vidcap.corpus.values import mostly, sample, word_count

Row = dict[str, Any]  # By role. The captions are a list.
Tree = dict[str, tuple[str | None, "Tree"]]  # Each key that is read: its role, and its own keys.

_BRACKETS = ("[]", "{}", "()")
_SPEAKERS = {"gpt": "assistant", "model": "assistant", "bot": "assistant", "human": "user"}
_TAGS = (("role", "content"), ("from", "value"), ("from_name", "value"))
_ITEM = re.compile(r"""('(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+"|[\d.]++|[]}])(\s++(?=['"[{\d]))?""")
_SET = re.compile(r"""\{(\s*+('(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+"),?)++\}""")
_SERIAL = re.compile(r"[0-9a-f-]{8,}|\d+")
_PICTURE = re.compile(r"(?i)\S.*\.(jpe?g|png|webp|bmp)")


class Frames(tuple[str, ...]):
    """A video that is given as a list of pictures, and is one value."""

    def folder(self, taken: dict[str, "Frames"]) -> str:
        folder, *others = {dirname(normal_name(frame)) for frame in self}
        if others or not folder or taken.setdefault(folder, self) != self:
            problem = f'its video is a list of frames, such as "{self[0]}", in no folder of its own'
            raise BadRowError(f"{problem}. Give each clip's frames a folder.")
        return folder


@dataclass(eq=False)
class Field:
    path: tuple[str, ...]  # The keys that lead to it. Lists on the way have none.
    values: list[Any]

    def __str__(self) -> str:
        return ".".join(self.path).strip()

    @property
    def key(self) -> str:
        return self.path[-1]

    @property
    def parent(self) -> tuple[str, ...]:
        return self.path[:-1]

    @cached_property
    def sample(self) -> list[Any]:
        return sample(self.values)

    def mostly(self, test: Callable[[Any], object]) -> bool:
        return mostly(test, self.sample)

    def has_words(self, least: int = 3) -> bool:
        return self.mostly(lambda value: word_count(value) >= least)

    @property
    def ranks(self) -> list[int]:
        """Of each of its keys, as a name for captions."""
        return [rank("caption", key) for key in self.path]

    def rank(self, role: str) -> int:
        return rank(role, self.key)


def tidy(value: Any) -> Any:
    """Parse serialised cells, key a chat by its speakers, and list the values of serial keys."""
    if isinstance(value, str):
        parsed = _parsed(cell) if (cell := value.strip())[:1] + cell[-1:] in _BRACKETS else None
        return value if parsed is None else tidy(parsed)
    if isinstance(value, list | tuple):
        if value and turn(value[0]):
            said = defaultdict(list)
            for speaker, content in filter(None, map(turn, value)):
                said[speaker].append(tidy(content))
            return dict(said)
        if value and all(isinstance(each, str) and _PICTURE.fullmatch(each) for each in value):
            return Frames(value)
        return [tidy(each) for each in value]
    if not isinstance(value, dict):
        return value
    if value.get("was_cancelled") is True:  # An annotation that was skipped in Label Studio.
        return None
    if turn(value):
        return tidy([value])
    value = {str(key): tidy(each) for key, each in value.items()}
    first = next(iter(value), "")
    if not _SERIAL.search(first) or is_heading(first):
        return value
    if all(map(is_span, value)):
        items = (each if isinstance(each, dict) else {"caption": each} for each in value.values())
        return [{"segment": span, **item} for span, item in zip(value, items, strict=True)]
    return list(value.values()) if len({_SERIAL.sub("#", key) for key in value}) == 1 else value


def turn(value: Any) -> tuple[str, Any] | None:
    """The speaker and the content, if this is a turn of a chat."""
    for tag, content in _TAGS if isinstance(value, dict) else ():
        if content in value and isinstance(name := value.get(tag), str):
            return _SPEAKERS.get(name.lower(), name.lower()), value[content]
    return None


def _parsed(cell: str) -> Any:
    """A list or an object as JSON, Python or NumPy prints it; None if the cell is only text."""
    cell = cell.replace("\N{NO-BREAK SPACE}", " ")
    with suppress(ValueError, RecursionError):
        return json.loads(cell)
    # NumPy leaves out the commas, and Python would then join the strings.
    literal = _ITEM.sub(lambda item: item[1] + "," * bool(item[2]), cell)
    if _SET.fullmatch(cell):  # As Python prints a set, and PostgreSQL an array.
        literal = f"[{literal[1:-1]}]"
    with (
        warnings.catch_warnings(action="ignore"),
        suppress(SyntaxError, ValueError, TypeError, MemoryError, RecursionError),
    ):
        value = ast.literal_eval(literal)
        return value if isinstance(value, list | tuple | dict) else None
    return None


def fields_of(items: Iterable[Mapping[str, Any]], within: tuple[str, ...] = ()) -> list[Field]:
    columns = defaultdict(list)
    for item in items:
        for key, value in item.items():
            columns[key].append(value)
    fields = []
    for key, values in columns.items():
        objects = [] if {list, dict}.isdisjoint(map(type, values)) else list(_objects(values))
        own = _without_objects(values) if objects else values
        fields += [Field((*within, key), own)] * bool(own) + fields_of(objects, (*within, key))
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


def tree_of(roles: Mapping[str, Sequence[Field]]) -> Tree:
    tree: Tree = {}
    for role, fields in roles.items():
        for field in fields:
            branch = tree
            for key in field.parent:
                branch = branch.setdefault(key, (None, {}))[1]
            branch[field.key] = role, branch.get(field.key, (None, {}))[1]
    return tree


def rows_of(item: Mapping[str, Any], tree: Tree, texts: Callable[[Any], list[str]]) -> list[Row]:
    """A single value holds for all the captions beside and below it. A list gives one to each."""
    shared: Row = {}
    parallel: dict[str, list[Row]] = {}
    captions: list[str] = []
    below: list[Row] = []
    for key, (role, branch) in tree.items():
        value = item.get(key)
        if branch:
            rows = [row for each in _objects(value) for row in rows_of(each, branch, texts) if row]
            if any("caption" in row for row in rows):
                below += rows
            elif len(rows) == 1:
                shared |= rows[0]
            elif rows:
                parallel[key] = rows
            value = _without_objects(value)
            if value and not role and any(each == "caption" for each, _ in branch.values()):
                problem = f'"{key}" holds objects in other rows, but here {str(value)[:60]}'
                raise BadRowError(f"{problem}. Mend its quotes and brackets.")
        if role is None or value is None or value == "":
            continue
        if role == "caption":
            captions += texts(value)
        elif isinstance(value, list) and _holds_several(role, value):
            parallel[key] = [{role: each} for each in value]
        elif value != []:
            shared[role] = value[0] if isinstance(value, list) and len(value) == 1 else value

    if not any(parallel.values()):
        if parallel and not (below or captions):
            return []  # No segments, and no captions for them.
        own = [{**shared, "caption": captions}] if captions else []
        return [shared | row for row in below] + own or [shared]
    rows = below + [{"caption": [caption]} for caption in captions]
    is_one = any(tree[key][0] == "caption" and type(item.get(key)) is str for key in tree)
    if not rows or (is_one and len(rows) == 1 and {tree[k][0] for k in parallel} == {"segment"}):
        rows = (rows or [{}]) * max(map(len, parallel.values()))  # For each moment that shows it.
    for key, parts in parallel.items():
        if len(parts) != len(rows):
            counts = f"{len(parts)} values for {len(rows)} captions"
            raise BadRowError(f'"{key}" has {counts}. Give one for each caption.')
        rows = [row | part for row, part in zip(rows, parts, strict=True)]
    return [shared | row for row in rows]


def _holds_several(role: str, value: list[Any]) -> bool:
    if role.endswith("segment"):  # One segment is a list too.
        return not value or isinstance(value[0], list) or is_span(value[0])
    return len(value) > 1
