"""Stored formats. Every file that vidcap reads back says what it is, and in which version."""

import csv
import io
import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from vidcap.errors import VidcapError
from vidcap.files.atomic import write_text

MISSING = "NA"


def damaged(path: Path, cause: object) -> VidcapError:
    return VidcapError(f"{path} is damaged ({cause}). Delete it and rerun: it will be remade.")


@dataclass(frozen=True)
class Format:
    name: str
    version: int

    @property
    def header(self) -> dict[str, str]:
        """Strings only, so that it also fits HDF5 attributes and safetensors metadata."""
        return {"format": f"vidcap.{self.name}", "version": str(self.version)}

    def check(self, path: Path, header: Mapping[str, Any]) -> None:
        version = str(header.get("version"))
        if header.get("format") != self.header["format"] or not version.isdecimal():
            raise damaged(path, f"it is not a vidcap {self.name} file")
        if int(version) > self.version:
            raise VidcapError(
                f"{path} has {self.name} format {version}, and this vidcap reads up to "
                f"{self.version}. Upgrade vidcap."
            )

    def write(self, path: Path, content: Mapping[str, Any], indent: int | None = None) -> None:
        write_json(path, {**self.header, **content}, indent)

    def read(self, path: Path) -> dict[str, Any]:
        content = read_json(path)
        self.check(path, content if isinstance(content, dict) else {})
        return {key: value for key, value in content.items() if key not in self.header}


def write_json(path: Path, content: object, indent: int | None = None) -> None:
    write_text(path, json.dumps(content, ensure_ascii=False, indent=indent) + "\n")


def read_json(path: Path) -> Any:
    """Read JSON that vidcap wrote."""
    try:
        return json.loads(path.read_bytes())
    except FileNotFoundError:
        raise VidcapError(f"{path} does not exist. Check the path, or build it first.") from None
    except ValueError as error:
        raise damaged(path, error) from error


def write_tsv(path: Path, columns: Sequence[str], rows: Iterable[Mapping[str, object]]) -> None:
    """Write a table for programs to read back: text is verbatim, and None is NA."""
    text = io.StringIO()
    writer = csv.writer(text, delimiter="\t", lineterminator="\n")
    writer.writerow(columns)
    for row in rows:
        writer.writerow(MISSING if row.get(name) is None else row[name] for name in columns)
    write_text(path, text.getvalue())


def read_tsv(path: Path) -> list[dict[str, str]]:
    with path.open(encoding="utf-8", newline="") as handle:
        return list(csv.DictReader(handle, delimiter="\t"))
