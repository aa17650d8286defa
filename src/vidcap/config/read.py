"""Reading a config file."""

import re
from pathlib import Path
from typing import Any

import yaml

from vidcap.config.merge import Raw
from vidcap.errors import VidcapError

MAX_BYTES, MAX_DEPTH, MAX_VALUES = 2**20, 32, 20_000
_LAYOUT = re.compile(r"^[ \xa0-]+|:\xa0+", re.MULTILINE)


class _LimitError(yaml.MarkedYAMLError):
    """Valid YAML, which would take too long or for ever to merge and check."""


class _Loader(yaml.SafeLoader):
    """Refuses a key that is given twice, where PyYAML would silently keep only the second."""

    def __init__(self, stream: bytes | str) -> None:
        super().__init__(stream)
        # Text that is copied from a web page is laid out with no-break spaces.
        self.buffer = _LAYOUT.sub(lambda found: found[0].replace("\xa0", " "), self.buffer)
        self._depth = self._deepest = self._values = 0
        self._sizes: dict[yaml.Node, tuple[int, int]] = {}  # Values and levels, aliases spelt out.

    def compose_node(self, parent: yaml.Node | None, index: Any) -> yaml.Node:
        mark, before, outer = self.peek_event().start_mark, self._values, self._deepest  # type: ignore[no-untyped-call]
        is_alias = self.check_event(yaml.AliasEvent)
        self._depth = self._deepest = self._depth + 1
        node = super().compose_node(parent, index) if self._depth <= MAX_DEPTH else None
        self._depth -= 1
        if node and is_alias:
            if node not in self._sizes:
                problem = "an alias stands inside its own anchor. Write the value out"
                raise _LimitError(problem=problem, problem_mark=mark)
            values, levels = self._sizes[node]
            self._values, self._deepest = before + values, self._depth + levels
        elif node:
            self._values += 1
            self._sizes[node] = self._values - before, self._deepest - self._depth
        self._deepest = max(self._deepest, outer)
        if node is None or self._deepest > MAX_DEPTH:
            problem = f"it is nested over {MAX_DEPTH} deep, the limit. Check its brackets"
            raise _LimitError(problem=problem, problem_mark=mark)
        if self._values > MAX_VALUES:
            problem = f"with aliases spelt out, it has over {MAX_VALUES:,} values, the limit"
            raise _LimitError(problem=f"{problem}. Shorten it", problem_mark=mark)
        return node

    def construct_object(self, node: yaml.Node, deep: bool = False) -> Any:
        try:
            return super().construct_object(node, deep)
        except (ValueError, KeyError) as error:  # Such as 0x_, which only looks like a number.
            problem = f'"{str(node.value)[:60]}" cannot be read; put quotes around it'
            raise yaml.MarkedYAMLError(problem=problem, problem_mark=node.start_mark) from error

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    problem = f'"{key.value}" is given twice; join the two'
                    raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
                seen.add(key.value)
        return super().construct_mapping(node, deep)

    def construct_whole(self, node: Any) -> Any:
        """YAML would take 010 for 8. As text, it is 10 where a number is wanted."""
        return node.value if re.fullmatch(r"0\d+", node.value) else self.construct_yaml_int(node)


# No setting is a date, but a folder may be named like one.
_Loader.add_constructor("tag:yaml.org,2002:timestamp", lambda _, node: node.value)
_Loader.add_constructor("tag:yaml.org,2002:int", _Loader.construct_whole)


def read_config(path: Path) -> Raw:
    try:
        with path.open("rb") as handle:
            content = parse_yaml(handle.read(MAX_BYTES + 1), str(path))
    except OSError as error:
        raise VidcapError(f"{path}: {error.strerror}. Check the path.") from error
    if not isinstance(content, dict | None):
        raise VidcapError(f"{path} should hold `key: value` lines, such as `datasets:`.")
    return content or {}


def parse_yaml(text: bytes | str, name: str) -> Any:
    if len(text) > MAX_BYTES:
        raise VidcapError(f"{name} has over 1 MB, the limit. Check that it is the config.")
    try:
        return yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        place = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        advice = " In YAML, indent with spaces and write `key: value`."
        advice = "" if isinstance(error, _LimitError) else advice
        raise VidcapError(f"{name}{place}: {error.problem}.{advice}") from error
    except yaml.YAMLError as error:
        raise VidcapError(f"{name} is not UTF-8 or UTF-16 text. Save it as UTF-8.") from error
