"""`vidcap caption`: a bundle's captions for any videos."""

import json
import math
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

import vidcap
from vidcap.cli import subtitles
from vidcap.cli.caption_output import Columns
from vidcap.errors import VidcapError
from vidcap.files.atomic import write_text


def caption(
    bundle: Annotated[Path, Argument(help="A folder such as results/DATASET/bundles/SYSTEM.")],
    videos: Annotated[
        list[Path], Argument(help="Files or folders. For imported features, arrays.")
    ],
    as_json: Annotated[bool, Option("--json", help="Print one JSON list.")] = False,
    best: Annotated[
        int | None, Option("--best", "-n", min=1, help="The N best captions, with their scores.")
    ] = None,
    beam: Annotated[int | None, Option(min=1, help="In place of the bundle's beam.")] = None,
    entities: Annotated[bool, Option("--entities", help="Add the predicted entities.")] = False,
    start: Annotated[float | None, Option(help="Where to start, in seconds.")] = None,
    end: Annotated[float | None, Option(help="Where to end, in seconds.")] = None,
    every: Annotated[float | None, Option(help="A caption for every N seconds.")] = None,
    srt: Annotated[bool, Option("--srt", help="With --every: SubRip subtitles.")] = False,
    vtt: Annotated[bool, Option("--vtt", help="With --every: WebVTT subtitles.")] = False,
    output: Annotated[
        Path | None, Option(help="A folder for subtitles, which gets a file for each video.")
    ] = None,
    features: Annotated[
        list[str] | None,
        Option(metavar="NAME=FOLDER", help="The arrays of a further imported feature set."),
    ] = None,
    device: Annotated[str, Option(help="auto, cpu, cuda or cuda:N.")] = "auto",
    trust_code: Annotated[
        bool, Option("--trust-code", help="Let the bundle import the module:Class that it names.")
    ] = False,
) -> None:
    """Caption videos with a bundle, as path<TAB>caption lines."""
    from tqdm import tqdm

    from vidcap.bundle.manifest import read_manifest

    suffix = ".srt" if srt else ".vtt" if vtt else None
    manifest = read_manifest(bundle.expanduser())
    most = beam or manifest.decoding.beam
    refusals = {
        "Give only one of --json, --srt and --vtt.": as_json + srt + vtt > 1,
        "Subtitles need --every SECONDS.": suffix and every is None,
        "Subtitles can't show --best or --entities.": suffix and (best or entities),
        "--output needs --srt or --vtt. Redirect other output with >.": output and not suffix,
        "--every must be 0.001 seconds or more.": every is not None
        and not 0.001 <= every < math.inf,
        "--start must be 0 or more, and --end later.": not 0 <= (start or 0) < math.inf
        or not (end is None or (start or 0) < end < math.inf),
        f"A beam of {most} finds at most {most} captions. Add --beam {best}.": (best or 0) > most,
        f"{bundle} has no tagger, so it predicts no entities.": entities and not manifest.taggers,
    }
    for message, refused in refusals.items():
        if refused:
            raise VidcapError(message)
    folders = _feature_folders(features or [], manifest.imported)
    files, problems = _find(videos, arrays=len(manifest.imported) == len(manifest.features))
    further = {key: _arrays_of([*files.values()], folder) for key, folder in folders.items()}
    if suffix:
        _check_destinations(files, suffix, output)
    for problem in problems:
        typer.echo(f"vidcap: {problem}", err=True)
    if not files:
        raise typer.Exit(1)

    if trust_code:
        from vidcap.config.registry import allow_local_plugins

        allow_local_plugins()
    captioner = vidcap.load(bundle, device, trust_code)
    columns, records = Columns(every is not None, best, entities), []
    for path, name in tqdm(files.items(), "Captioning", unit="file", disable=None, leave=False):
        arrays = {key: own[name] for key, own in further.items()}
        try:
            if every is None:
                found = [captioner.describe(path, start, end, beam=beam, features=arrays)]
            else:
                parts = captioner.timeline(path, every, start, end, beam=beam, features=arrays)
                found = [*tqdm(parts, path.name, unit=" captions", disable=None, leave=False)]
            if as_json:
                records += [columns.record(path, each) for each in found]
            elif suffix:
                cues = [(each.start or 0, each.end or 0, each.caption) for each in found]
                text = subtitles.srt(cues) if srt else subtitles.vtt(cues)
                if output:
                    write_text(written := output / name.with_suffix(suffix), text)
                _print(f"{path}\t{written}\n" if output else text)
            else:
                _print(columns.lines(path, found))
        except BrokenPipeError:
            raise
        except (VidcapError, OSError) as error:
            problems.append(str(error) if str(path) in str(error) else f"{path}: {error}")
            tqdm.write(f"vidcap: {problems[-1]}", sys.stderr)
    if as_json:
        _print(json.dumps(records, ensure_ascii=False, indent=1) + "\n")
    if problems:
        raise typer.Exit(1)


def _find(given: Sequence[Path], arrays: bool) -> tuple[dict[Path, Path], list[str]]:
    """Each file with its name below the folder that was given, and what could not be found."""
    from vidcap.corpus.locate import video_files
    from vidcap.features.arrays import array_files

    files, problems = {}, []
    for path in given:
        if not os.path.exists(path):
            problems.append(f"{path} does not exist. Check the path.")
        elif not path.is_dir():
            files[path] = Path(path.name)
        else:
            try:
                found = array_files(path) if arrays else video_files(path)
            except VidcapError as error:
                problems.append(str(error))
                continue
            files |= {
                file: file.relative_to(path if file != path else path.parent) for file in found
            }
            if not found and arrays:
                problems.append(
                    f"{path} holds no arrays. This bundle was trained on imported features, "
                    "so it can't read videos."
                )
            elif not found:
                problems.append(f"{path} holds no videos. Name a file whose extension is unusual.")
    return files, problems


def _arrays_of(names: Sequence[Path], folder: Path) -> dict[Path, Path]:
    from vidcap.features.arrays import own_files

    videos = {name: name.with_suffix("").as_posix() for name in names}
    found = own_files([*videos.values()], folder)
    return {name: found.get(video, folder / f"{video}.npy") for name, video in videos.items()}


def _feature_folders(pairs: Sequence[str], imported: Sequence[str]) -> dict[str, Path]:
    folders = {}
    for pair in pairs:
        name, _, folder = pair.partition("=")
        if name not in imported or not folder:
            raise VidcapError(
                f"--features {pair}: give NAME=FOLDER. The bundle's imported features are: "
                f"{', '.join(imported) or 'none'}."
            )
        folders[name] = Path(folder).expanduser()
    return folders


def _check_destinations(files: dict[Path, Path], suffix: str, output: Path | None) -> None:
    if len(files) > 1 and not output:
        raise VidcapError("Subtitles of several videos need a file each. Add --output FOLDER.")
    owners: dict[Path, Path] = {}
    for path, name in files.items():
        if (other := owners.setdefault(name.with_suffix(suffix), path)) != path:
            raise VidcapError(
                f"{other} and {path} would both get {name.with_suffix(suffix)}. "
                "Caption them into different folders."
            )


def _print(text: str) -> None:
    """In UTF-8 whatever the locale, with a file name's own bytes, and clear of the progress bar."""
    from tqdm import tqdm

    with tqdm.external_write_mode():
        typer.echo(text.encode(errors="surrogateescape"), nl=False)
