"""The forms that `vidcap caption` gives its records: lines, JSON, subtitles and sidecars."""

import json
import sys
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

import typer

from vidcap.bundle.records import Record, Request, one_video
from vidcap.cli.subtitles import subtitles
from vidcap.errors import VidcapError
from vidcap.files.atomic import write_text
from vidcap.files.digests import digest
from vidcap.report.escape import one_line


class Output:
    def add(self, record: Record) -> None:
        """Each record, as soon as it is made."""

    def end_video(self, name: Path, records: Sequence[Record]) -> None:
        """The records that have a caption, of a video that had no error."""

    def close(self) -> None:
        """After Ctrl-C too."""


def write(
    records: Iterator[Record], files: Mapping[Path, Path], outputs: Sequence[Output]
) -> Counter[str]:
    """`files` has each video's name below its folder. An error is told, and the others go on."""
    from tqdm import tqdm

    counts = Counter[str]()
    bar = tqdm(files.items(), "Captioning", unit="file", disable=None, leave=False)
    with bar, ExitStack() as ending:
        for output in outputs:
            ending.callback(output.close)
        for path, name in bar:
            captioned, errors = [], list[str]()
            for record in one_video(records):
                bar.set_postfix_str("" if record["last"] else f"at {record['end']:.0f} s")
                captioned += [] if record["caption"] is None else [record]
                errors += [record["error"]] if "error" in record else []
                counts["captions withheld"] += "withheld" in record
                for output in outputs:
                    with _noting(errors, path):
                        output.add(record)
            for output in () if errors else outputs:
                with _noting(errors, path):
                    output.end_video(name, captioned)
            if errors:
                counts["failed"] += 1
                tell(errors[0])
    return counts


@contextmanager
def _noting(errors: list[str], path: Path) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise
    except (VidcapError, OSError) as error:
        errors.append(str(error) if str(path) in str(error) else f"{path}: {error}")


class Withheld(Output):
    """For a run whose records, which say why, are kept nowhere."""

    def add(self, record: Record) -> None:
        if why := record.get("withheld"):
            tell(f"{record['path']}: the caption from {record['start']:g} s is withheld: {why}.")


class Lines(Output):
    """path, [start, end,] caption, [score,] [entities]: a line for each caption."""

    def __init__(self, request: Request) -> None:
        self._timed = request.cuts

    def add(self, record: Record) -> None:
        if record["caption"] is None:
            return
        if set(path := record["path"]) & set("\t\r\n"):
            raise VidcapError(f"{path!r} has a tab or a line break in its name. Use --json.")
        times = [f"{record['start']:.3f}", f"{record['end']:.3f}"] if self._timed else []
        names = [each["entity"] for each in record.get("entities", ())]
        entities = [", ".join(names)] if "entities" in record else []
        scored = [[each["caption"], f"{each['score']:.4f}"] for each in record.get("best", ())]
        for columns in scored or [[record["caption"]]]:
            show("\t".join([path, *times, *columns, *entities]) + "\n")


class Json(Output):
    """One list, which is printed as it grows. It has times only if they were asked for."""

    def __init__(self, request: Request) -> None:
        self._request, self._count = request, 0

    def add(self, record: Record) -> None:
        if "error" in record:
            return
        request, shown = self._request, {k: v for k, v in record.items() if k != "last"}
        if not request.cuts:
            shown["end"] = request.end
            if request.start is None and request.end is None:
                del shown["start"], shown["end"]
        text = json.dumps(shown, ensure_ascii=False, indent=1)
        show((",\n " if self._count else "[\n ") + text.replace("\n", "\n "))
        self._count += 1

    def close(self) -> None:
        show("\n]\n" if self._count else "[]\n")


class Subtitles(Output):
    def __init__(self, format: str, files: Mapping[Path, Path], folder: Path | None) -> None:
        if len(files) > 1 and not folder:
            raise VidcapError("Subtitles of several videos need a file each. Add --output FOLDER.")
        _refuse_clashes(files, f".{format}")
        self._format, self._folder, self._path = format, folder, ""

    def add(self, record: Record) -> None:
        self._path = record["path"]

    def end_video(self, name: Path, records: Sequence[Record]) -> None:
        text = subtitles(((r["start"], r["end"], r["caption"]) for r in records), self._format)
        if self._folder:
            write_text(written := self._folder / name.with_suffix(f".{self._format}"), text)
            text = f"{self._path}\t{written}\n"
        show(text)


class Sidecars(Output):
    """`name.txt`, with a line for each piece. One that a person wrote or edited is left alone."""

    def __init__(self, files: Mapping[Path, Path], folder: Path) -> None:
        _refuse_clashes(files, ".txt")
        folder.mkdir(parents=True, exist_ok=True)
        self._folder, self._ledger = folder, folder / ".vidcap-sidecars"
        self._ours = set(self._ledger.read_text().split()) if self._ledger.exists() else set()

    def end_video(self, name: Path, records: Sequence[Record]) -> None:
        name = name.with_suffix(".txt")
        file, text = self._folder / name, "".join(f"{one_line(r['caption'])}\n" for r in records)
        old = file.read_text("utf-8", "replace") if file.exists() else ""
        if old == text:
            return
        if old.strip() and digest([str(name), old]) not in self._ours:
            tell(f"{file} is kept, since someone wrote or edited it. Delete it for a new one.")
        elif text:
            with self._ledger.open("a") as ledger:
                ledger.write(f"\n{digest([str(name), text])}")
            write_text(file, text)
        else:
            file.unlink()


def _refuse_clashes(files: Mapping[Path, Path], suffix: str) -> None:
    owners: dict[Path, Path] = {}
    for path, name in files.items():
        if (other := owners.setdefault(name.with_suffix(suffix), path)) != path:
            raise VidcapError(
                f"{other} and {path} would both get {name.with_suffix(suffix)}. "
                "Caption them into different folders."
            )


def show(text: str) -> None:
    """In UTF-8 whatever the locale, with a file name's own bytes, and clear of the progress bar."""
    from tqdm import tqdm

    with tqdm.external_write_mode():
        typer.echo(text.encode(errors="surrogateescape"), nl=False)


def tell(message: str) -> None:
    from tqdm import tqdm

    tqdm.write(f"vidcap: {message}", sys.stderr)
