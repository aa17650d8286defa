"""`vidcap caption`: captions for any videos, from a bundle or a pretrained model."""

import math
import os
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from vidcap.captioning.cut import Video
from vidcap.captioning.find import find
from vidcap.captioning.journal import Journal
from vidcap.captioning.pipeline import Task
from vidcap.captioning.records import SUMMARY, UNCALIBRATED, Request
from vidcap.captioning.sidecars import Sidecars
from vidcap.cli.caption_output import Json, Lines, Output, Subtitles, Texts, Withheld, tell, write
from vidcap.errors import VidcapError
from vidcap.files.digests import ContentDigests
from vidcap.files.endpoint import CONCURRENCY, MAX_TOKENS


def caption(
    bundle: Annotated[
        str,
        Argument(help="pretrained[:ORG/NAME], served:MODEL, or results/DATASET/bundles/SYSTEM."),
    ],
    videos: Annotated[
        list[Path], Argument(help="Files or folders. For imported features, arrays.")
    ],
    style: Annotated[
        str | None, Option(help="If untuned: short or detailed. For any: summary.")
    ] = None,
    prompt: Annotated[str | None, Option(help="If untuned: what to ask it.")] = None,
    frames: Annotated[
        int | None, Option(metavar="N", help="If untuned: how many frames it sees.")
    ] = None,
    url: Annotated[
        str | None, Option(help="If served: its address. A key goes in VIDCAP_API_KEY.")
    ] = None,
    concurrency: Annotated[
        int | None, Option(metavar="N", help=f"If served: requests at once ({CONCURRENCY}).")
    ] = None,
    max_tokens: Annotated[
        int | None, Option(metavar="N", help=f"If served: the longest answer ({MAX_TOKENS}).")
    ] = None,
    prefix: Annotated[
        str | None, Option(metavar="TEXT", help="Begin each caption so, as with a trigger word.")
    ] = None,
    jsonl: Annotated[
        Path | None, Option(metavar="FILE", help="Write records here. Run again, it goes on.")
    ] = None,
    sidecars: Annotated[
        Path | None, Option(metavar="FOLDER", help="Write name.txt here for each video.")
    ] = None,
    as_json: Annotated[bool, Option("--json", help="Print one JSON list.")] = False,
    shots: Annotated[bool, Option("--shots", help="A caption for each shot.")] = False,
    camera: Annotated[
        bool,
        Option("--camera", help="Measure the camera's movement, and end each caption with it."),
    ] = False,
    every: Annotated[
        float | None, Option(help="A caption for every N seconds; with --shots, at least.")
    ] = None,
    speech: Annotated[
        bool, Option("--speech", help="Add what is said, from subtitles or else by Whisper.")
    ] = False,
    whisper: Annotated[
        str | None, Option(metavar="MODEL", help="Hear every video with it, and read no subtitles.")
    ] = None,
    screen_text: Annotated[
        bool, Option("--screen-text", help="Add the text of slides, title cards and signs.")
    ] = False,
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
    overwrite: Annotated[
        bool, Option("--overwrite", help="Replace files of the same name, whoever wrote them.")
    ] = False,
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
    if not any(map(os.path.exists, [Path(bundle), *videos])):  # Before any library is imported.
        tell(*find(videos).problems.values())
        raise typer.Exit(1)
    from vidcap.captioning.names import named
    from vidcap.config.registry import allow_local_plugins

    server = {"url": url, "concurrency": concurrency, "max_tokens": max_tokens}
    loader = named(bundle, trust_code, prompt=prompt, style=style, frames=frames, **server)
    can, format = loader.abilities(), "srt" if srt else "vtt" if vtt else None
    most = beam or can.beam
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
        f"{bundle} has no tagger, so it predicts no entities.": entities and not can.entities,
        f"{bundle}, as it is asked here, {UNCALIBRATED}": min_confidence and not can.calibrated_on,
    }
    for message, refused in refusals.items():
        if refused:
            raise VidcapError(message)
    request = Request(
        start,
        end,
        every,
        shots,
        beam,
        best,
        entities,
        min_confidence,
        prefix,
        summary=style == SUMMARY,
        camera=camera,
    )
    request = replace(
        request, speech=speech or bool(whisper), whisper=whisper, screen_text=screen_text
    )
    arrays = _feature_folders(features or [], can.imported)

    listing = find(videos, can.reads_videos)
    if format and not output and len(listing.names) > 1:
        raise VidcapError("Subtitles of several videos need a file each. Add --output FOLDER.")
    journal = Journal(jsonl, overwrite, request.beside) if jsonl else None
    digests = journal.digests if journal else ContentDigests()
    cues = Sidecars(output, f".{format}", listing.names, overwrite, digests) if output else None
    texts = Sidecars(sidecars, ".txt", listing.names, overwrite, digests) if sidecars else None
    for folder in filter(None, [cues, texts]):
        listing.leave_out(folder.blocked())
    tell(*dict.fromkeys(listing.problems.values()))
    if not listing.names:
        raise typer.Exit(1)
    outputs: list[Output] = [Json(request)] if as_json else []
    outputs += [Subtitles(format, cues)] if format else []
    outputs += [Texts(texts, request)] if texts else []
    if trust_code:
        allow_local_plugins()

    confident = jsonl or as_json or min_confidence
    if can.calibrated_on and not os.path.isdir(bundle) and confident:
        tell(f"The confidence was calibrated on {can.calibrated_on}.")  # A bundle's card says so.
    task = Task(loader, request, device, bare=not confident)
    clips = listing.clips(start, end, arrays)
    if journal:
        records = journal.resume(clips, task.identity(digests), task.run, listing.lacks)
    else:
        records, outputs = task.run(map(Video, clips)), outputs or [Lines(request)]
        outputs += [] if as_json else [Withheld()]
    with closing(records):
        counts = write(records, len(clips), outputs)
    if journal or sidecars:
        counts["done before"] = journal.skipped if journal else 0
        details = "".join(f", {what}: {count:,}" for what, count in counts.items() if count)
        tell(f"videos: {len(clips):,}{details}. See {jsonl or sidecars}.")
    if listing.problems or counts["failed"]:
        raise typer.Exit(1)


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
