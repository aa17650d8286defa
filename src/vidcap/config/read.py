"""Reading a config file."""

from pathlib import Path
from typing import Any

import yaml

from vidcap.config.merge import Raw
from vidcap.errors import VidcapError


class _Loader(yaml.SafeLoader):
    """Refuses a key that is given twice, where PyYAML would silently keep only the second."""

    def construct_object(self, node: yaml.Node, deep: bool = False) -> Any:
        try:
            return super().construct_object(node, deep)
        except (ValueError, KeyError) as error:  # Such as 0x_, which only looks like a number.
            problem = f'"{node.value}" cannot be read; put quotes around it'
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


# No setting is a date, but a folder may be named like one.
_Loader.add_constructor("tag:yaml.org,2002:timestamp", lambda _, node: node.value)


def read_config(path: Path) -> Raw:
    try:
        content = yaml.load(path.read_bytes(), _Loader)
    except OSError as error:
        raise VidcapError(f"{path}: {error.strerror}. Check the path.") from error
    except yaml.MarkedYAMLError as error:
        place = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise VidcapError(
            f"{path}{place}: {error.problem}. In YAML, indent with spaces and write `key: value`."
        ) from error
    except yaml.YAMLError as error:
        raise VidcapError(f"{path} is not UTF-8 or UTF-16 text. Save it as UTF-8.") from error
    if not isinstance(content, dict | None):
        raise VidcapError(f"{path} should hold `key: value` lines, such as `datasets:`.")
    return content or {}
