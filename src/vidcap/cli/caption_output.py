"""The forms that `vidcap caption` gives its records, and what it says meanwhile."""

import sys
import threading
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

import typer

from vidcap.captioning.records import Record, Request, as_json
from vidcap.captioning.sidecars import Sidecars
from vidcap.captioning.subtitles import subtitles
from vidcap.errors import VidcapError
from vidcap.text.lines import one_line

FIRST_SIGN, NEXT_SIGNS = 10, 30  # Seconds to each line of progress, where there can be no bar.
_UNSHOWN = ("last", "embedding")


class Output:
    def add(self, record: Record) -> None:
        """Each record, as soon as it is made."""

    def end_video(self, video: Path, records: Sequence[Record]) -> None:
        """The records that have a caption, of a video that had no error."""

    def fail_video(self, video: Path) -> None:
        """In place of `end_video`."""

    def close(self) -> None:
        """After Ctrl-C too."""


def write(records: Iterable[Record], count: int, outputs: Sequence[Output]) -> Counter[str]:
    """The records of `count` videos. An error is told, and the others go on."""
    counts, captioned, errors = Counter[str](), list[Record](), list[str]()
    with _progress(count) as advance, ExitStack() as ending:
        for output in outputs:
            ending.callback(output.close)
        for record in records:
            video = Path(str(record["path"]))
            captioned += [] if record["caption"] is None else [record]
            errors += [record["error"]] if "error" in record else []
            counts["captions withheld"] += "withheld" in record
            for output in outputs:
                with _noting(errors, video):
                    output.add(record)
            if record["last"]:
                has_failed = bool(errors)
                for output in outputs:
                    with _noting(errors, video):
                        if has_failed:
                            output.fail_video(video)
                        else:
                            output.end_video(video, captioned)
                if errors:
                    counts["failed"] += 1
                    tell(errors[0])
                captioned, errors = [], []
            advance(record)
    return counts


@contextmanager
def _progress(count: int) -> Iterator[Callable[[Record], None]]:
    """A bar on a terminal. Elsewhere, a line now and then, also while the model loads."""
    from tqdm import tqdm

    done, within, ended = 0, "", threading.Event()

    def advance(record: Record) -> None:
        nonlocal done, within
        done, within = done + record["last"], "" if record["last"] else f"at {record['end']:.0f} s"
        bar.set_postfix_str(within)
        bar.update(record["last"])

    def show_life() -> None:
        wait = FIRST_SIGN
        while bar.disable and not ended.wait(wait):
            tell(f"{done:,} of {count:,} videos done{within and f', the next {within}'}.")
            wait = NEXT_SIGNS

    with tqdm(desc="Captioning", total=count, unit="file", disable=None, leave=False) as bar:
        threading.Thread(target=show_life, daemon=True).start()
        try:
            yield advance
        finally:
            ended.set()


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
    """path, [start, end,] caption, [score,] [entities,] [speech,] [screen text]: one a caption."""

    def __init__(self, request: Request) -> None:
        self._timed = request.cuts

    def add(self, record: Record) -> None:
        texts = [one_line(str(record.get(k))) for k in ("speech", "screen_text") if k in record]
        if record["caption"] is None and not any(texts):
            return
        if set(path := str(record["path"])) & set("\t\r\n"):
            raise VidcapError(f"{path!r} has a tab or a line break in its name. Use --json.")
        times = [f"{record['start']:.3f}", f"{record['end']:.3f}"] if self._timed else []
        names = [each["entity"] for each in record.get("entities", ())]
        entities = [", ".join(names)] if "entities" in record else []
        scored = [[each["caption"], f"{each['score']:.4f}"] for each in record.get("best", ())]
        for columns in scored or [[record["caption"] or ""]]:
            show("\t".join([path, *times, *map(one_line, columns), *entities, *texts]) + "\n")


class Json(Output):
    """One list, which is printed as it grows. It has times only if they were asked for."""

    def __init__(self, request: Request) -> None:
        self._request, self._count = request, 0

    def add(self, record: Record) -> None:
        request, shown = self._request, {k: v for k, v in record.items() if k not in _UNSHOWN}
        if not request.cuts:
            shown["end"] = request.end
            if request.start is None and request.end is None:
                del shown["start"], shown["end"]
        # The last brace waits for its comma, or the progress bar would be drawn over an open line.
        text = as_json(shown, indent=1).decode().removesuffix("\n}").replace("\n", "\n ")
        show((" },\n " if self._count else "[\n ") + f"{text}\n")
        self._count += 1

    def close(self) -> None:
        show(" }\n]\n" if self._count else "[]\n")


class Subtitles(Output):
    def __init__(self, format: str, folder: Sidecars | None) -> None:
        self._format, self._folder = format, folder

    def end_video(self, video: Path, records: Sequence[Record]) -> None:
        text = subtitles(records, self._format)
        if self._folder is None:
            show(text)
        elif kept := self._folder.write(video, text if records else ""):
            tell(kept)
        elif records:
            show(f"{video}\t{self._folder.files[video]}\n")

    def fail_video(self, video: Path) -> None:
        if self._folder:
            self._folder.ledger.note_absence(self._folder.files[video])


class Texts(Output):
    """`name.txt`: the caption as it is, or a line for each piece."""

    def __init__(self, folder: Sidecars, request: Request) -> None:
        self._folder, self._shape = folder, one_line if request.cuts else str

    def end_video(self, video: Path, records: Sequence[Record]) -> None:
        text = "".join(f"{self._shape(str(record['caption']))}\n" for record in records)
        if kept := self._folder.write(video, text):
            tell(kept)

    def fail_video(self, video: Path) -> None:
        self._folder.ledger.note_absence(self._folder.files[video])


def show(text: str) -> None:
    """In UTF-8 whatever the locale, with a file name's own bytes, and clear of the progress bar."""
    from tqdm import tqdm

    with tqdm.external_write_mode():
        typer.echo(text.encode(errors="surrogateescape"), nl=False)


def tell(*messages: str) -> None:
    from tqdm import tqdm

    for message in messages:
        tqdm.write(f"vidcap: {message}", sys.stderr)
