"""`vidcap caption`: captions for any videos, from a bundle or a pretrained model."""

import math
import os
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from vidcap.bundle.journal import Journal
from vidcap.bundle.records import Job, Request
from vidcap.cli.caption_output import (
    Json,
    Lines,
    Output,
    Sidecars,
    Subtitles,
    Withheld,
    tell,
    write,
)
from vidcap.errors import VidcapError


def caption(
    bundle: Annotated[
        str,
        Argument(help="pretrained, pretrained:ORG/NAME, or results/DATASET/bundles/SYSTEM."),
    ],
    videos: Annotated[
        list[Path], Argument(help="Files or folders. For imported features, arrays.")
    ],
    style: Annotated[str | None, Option(help="For pretrained: short or detailed.")] = None,
    prompt: Annotated[str | None, Option(help="For pretrained: what to ask it.")] = None,
    jsonl: Annotated[
        Path | None, Option(metavar="FILE", help="Write records here. Run again, it goes on.")
    ] = None,
    sidecars: Annotated[
        Path | None, Option(metavar="FOLDER", help="Write name.txt here for each video.")
    ] = None,
    as_json: Annotated[bool, Option("--json", help="Print one JSON list.")] = False,
    shots: Annotated[bool, Option("--shots", help="A caption for each shot.")] = False,
    every: Annotated[
        float | None, Option(help="A caption for every N seconds; with --shots, at least.")
    ] = None,
    start: Annotated[float | None, Option(help="Where to start, in seconds.")] = None,
    end: Annotated[float | None, Option(help="Where to end, in seconds.")] = None,
    min_confidence: Annotated[
        float | None, Option(metavar="P", help="Withhold captions less likely to be true.")
    ] = None,
    srt: Annotated[bool, Option("--srt", help="SubRip subtitles.")] = False,
    vtt: Annotated[bool, Option("--vtt", help="WebVTT subtitles.")] = False,
    output: Annotated[
        Path | None, Option(help="A folder for subtitles, which gets a file for each video.")
    ] = None,
    best: Annotated[
        int | None, Option("--best", "-n", min=1, help="The N best captions, with their scores.")
    ] = None,
    beam: Annotated[int | None, Option(min=1, help="In place of the bundle's beam.")] = None,
    entities: Annotated[bool, Option("--entities", help="Add the predicted entities.")] = False,
    features: Annotated[
        list[str] | None,
        Option(metavar="NAME=FOLDER", help="The arrays of a further imported feature set."),
    ] = None,
    device: Annotated[str, Option(help="auto, cpu, cuda or cuda:N.")] = "auto",
    trust_code: Annotated[
        bool, Option("--trust-code", help="Let the bundle import the module:Class that it names.")
    ] = False,
) -> None:
    """Caption videos, as path<TAB>caption lines. Try: vidcap caption pretrained clips/"""
    # Tell of mistyped paths before any library is imported.
    if not any(map(os.path.exists, [Path(bundle), *videos])):
        for problem in _find(videos, arrays=False)[1]:
            tell(problem)
        raise typer.Exit(1)
    from vidcap.bundle.manifest import read_manifest
    from vidcap.bundle.pretrained import CALIBRATION, named
    from vidcap.bundle.task import Task
    from vidcap.config.registry import allow_local_plugins

    chosen = named(bundle, prompt, style)
    manifest = read_manifest(chosen.expanduser()) if isinstance(chosen, Path) else None
    format = "srt" if srt else "vtt" if vtt else None
    most = beam or (manifest.decoding.beam if manifest else 1)
    refusals = {
        "Give only one of --json, --srt and --vtt.": as_json + srt + vtt > 1,
        "Subtitles need --every SECONDS or --shots.": format and every is None and not shots,
        "Subtitles can't show --best or --entities.": format and (best or entities),
        "--output needs --srt or --vtt. Redirect other output with >.": output and not format,
        "--every must be 0.001 seconds or more.": every is not None
        and not 0.001 <= every < math.inf,
        "--start must be 0 or more, and --end later.": not 0 <= (start or 0) < math.inf
        or not (end is None or (start or 0) < end < math.inf),
        f"A beam of {most} finds at most {most} captions. Add --beam {best}.": (best or 0) > most,
        f"{bundle} has no tagger, so it predicts no entities.": entities
        and not (manifest and manifest.taggers),
        f"{bundle} has no calibration, which --min-confidence needs. Build it again.": (
            min_confidence and manifest and not manifest.confidence
        ),
    }
    for message, refused in refusals.items():
        if refused:
            raise VidcapError(message)
    request = Request(start, end, every, shots, beam, best, entities, min_confidence)
    imported = manifest.imported if manifest else []
    folders = _feature_folders(features or [], imported)
    files, problems = _find(videos, bool(manifest and len(imported) == len(manifest.features)))
    for problem in problems:
        tell(problem)
    if not files:
        raise typer.Exit(1)

    journal = Journal(jsonl) if jsonl else None
    outputs: list[Output] = [Json(request)] if as_json else []
    outputs += [Subtitles(format, files, output)] if format else []
    outputs += [Sidecars(files, sidecars)] if sidecars else []
    further = {key: _arrays_of([*files.values()], folder) for key, folder in folders.items()}
    jobs = [Job(path, {k: own[name] for k, own in further.items()}) for path, name in files.items()]
    if trust_code:
        allow_local_plugins()

    if not manifest and (journal or as_json or min_confidence):
        tell(f"The confidence was calibrated on {CALIBRATION.fitted_on}.")
    task = Task(chosen, request, device, trust_code)
    if journal:
        records = journal.resume(jobs, task.identity(journal.digests), task.run)
    else:
        records, outputs = task.run(jobs), outputs or [Lines(request)]
        outputs += [] if as_json else [Withheld()]
    with closing(records):
        counts = write(records, files, outputs)
    if journal or sidecars:
        counts["done before"] = journal.skipped if journal else 0
        details = "".join(f", {what}: {count:,}" for what, count in counts.items() if count)
        tell(f"videos: {len(files):,}{details}. See {jsonl or sidecars}.")
    if problems or counts["failed"]:
        raise typer.Exit(1)


def _find(given: Sequence[Path], arrays: bool) -> tuple[dict[Path, Path], list[str]]:
    """Each file with its name below the folder that was given, and what could not be found."""
    from vidcap.video.find import video_files

    files, problems = {}, []
    for path in given:
        if not os.path.exists(path):
            problems.append(f"{path} does not exist. Check the path.")
        elif not path.is_dir():
            files[path] = Path(path.name)
        else:
            try:
                found = _array_files(path) if arrays else video_files(path)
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
    once = {os.path.abspath(path): path for path in files}  # However often it was named.
    return {path: files[path] for path in once.values()}, problems


def _array_files(folder: Path) -> list[Path]:
    from vidcap.features.arrays import array_files  # It imports h5py.

    return array_files(folder)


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
