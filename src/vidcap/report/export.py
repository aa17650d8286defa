"""A corpus written for other tools, so that they train and test on the very same split."""

import csv
import io
import json
import logging
import os
import shutil
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from tqdm import tqdm

from vidcap.corpus.clips import SPLITS, Clip, Split
from vidcap.corpus.containers.grid import EXPORTED, NEEDS_APOSTROPHE
from vidcap.corpus.names import base_name, without_extension
from vidcap.errors import VidcapError
from vidcap.files.atomic import atomic_path, write_text
from vidcap.video.source import BadVideoError, Source

logger = logging.getLogger(__name__)

NEED_VIDEOS = ("videofolder", "chat")
_FRAMES_FPS = 3  # Of a folder of frames, which states none.


def export_corpus(
    clips: Sequence[Clip], files: Mapping[str, Path], format: str, output: Path, prompt: str
) -> dict[Split, int]:
    """Write a new folder, or a file for `x.csv`. Gives the number of clips in each split."""
    is_file = format == "csv" and output.suffix.lower() == ".csv"
    if output.exists() and (not output.is_dir() or is_file or any(output.iterdir())):
        raise VidcapError(f"{output} exists already. Remove it, or choose another --output.")
    clips = [clip for clip in clips if clip.captions or clip.split != "unlabelled"]
    with atomic_path(output.absolute()) as scratch:
        if format == "csv":
            _write_csv(scratch if is_file else scratch / "captions.csv", clips, files)
        elif format == "coco":
            for split, own in _by_split(clips).items():
                write_text(scratch / f"{split}.json", json.dumps(_coco(own, files)))
        elif format == "videofolder":
            clips = _write_video_folder(scratch, clips, files)
        else:
            clips = _write_chats(scratch, output.absolute(), clips, files, prompt)
    counts = Counter(clip.split for clip in clips)
    return {split: counts[split] for split in SPLITS if counts[split]}


def _write_csv(path: Path, clips: Sequence[Clip], files: Mapping[str, Path]) -> None:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(EXPORTED)
    for clip in clips:
        for caption in clip.captions or [""]:
            cells = (clip.id, _file_name(clip, files), caption, clip.split, clip.group)
            safe = (f"'{cell}" if NEEDS_APOSTROPHE.match(cell) else cell for cell in cells)
            writer.writerow([*safe, clip.start, clip.end])
    write_text(path, text.getvalue())


def _coco(clips: Sequence[Clip], files: Mapping[str, Path]) -> dict[str, object]:
    images = [
        {"id": clip.id, "file_name": _file_name(clip, files), "group": clip.group}
        | ({} if clip.start is None else {"start": clip.start, "end": clip.end})
        for clip in clips
    ]
    said = [(clip.id, caption) for clip in clips for caption in clip.captions]
    annotations = [{"id": n, "image_id": id, "caption": text} for n, (id, text) in enumerate(said)]
    header = {"info": {}, "licenses": [], "type": "captions"}  # pycocotools asks for them.
    return {**header, "images": images, "annotations": annotations}


def _write_video_folder(
    folder: Path, clips: Sequence[Clip], files: Mapping[str, Path]
) -> list[Clip]:
    homes = {split: folder / ("validation" if split == "val" else split) for split in SPLITS}
    placed = _place(clips, files, homes, link=True)
    for split, own in _by_split(placed).items():
        names = {clip: str(placed[clip].relative_to(homes[split])) for clip in own}
        rows = ({"file_name": names[c], "captions": c.captions, "group": c.group} for c in own)
        _write_lines(homes[split] / "metadata.jsonl", rows)
    return list(placed)


def _write_chats(
    folder: Path, final: Path, clips: Sequence[Clip], files: Mapping[str, Path], prompt: str
) -> list[Clip]:
    """A chat for each caption. `*_once.jsonl` has one for each clip, for a model to answer."""
    homes = dict.fromkeys(SPLITS, folder / "clips")
    placed = _place([clip for clip in clips if clip.captions], files, homes, link=False)

    def chat(clip: Clip, caption: str) -> dict[str, object]:
        path = placed[clip]
        path = final / path.relative_to(folder) if path.is_relative_to(folder) else path
        turns = {"user": f"<video>{prompt}", "assistant": caption}
        messages = [{"role": role, "content": content} for role, content in turns.items()]
        return {"messages": messages, "videos": [str(path)]}

    for split, own in _by_split(placed).items():
        chats = (chat(clip, caption) for clip in own for caption in clip.captions)
        _write_lines(folder / f"{split}.jsonl", chats)
        if split != "train":
            _write_lines(folder / f"{split}_once.jsonl", (chat(c, c.captions[0]) for c in own))
    return list(placed)


def _place(
    clips: Sequence[Clip], files: Mapping[str, Path], homes: Mapping[Split, Path], link: bool
) -> dict[Clip, Path]:
    """A file for each clip: a segment is cut out, and a whole one linked or left where it is."""
    placed, lost = {}, []
    for clip in tqdm(clips, "Exporting", unit="clip", delay=2, disable=None):
        path, name = files.get(clip.id), without_extension(clip.id).replace("../", "__/")
        folder = homes[clip.split]
        if path is None or not path.exists():
            lost.append(f"{clip.video} is missing")
        elif clip.start is not None or path.is_dir():
            try:
                placed[clip] = _cut(clip, path, folder / f"{clip.id.replace('../', '__/')}.mp4")
            except BadVideoError as error:
                lost.append(f"{path}: {error.cause}")
        else:
            placed[clip] = _link(path, folder / f"{name}{path.suffix}") if link else path.absolute()
    if lost and not placed:
        raise VidcapError(f"No clip can be exported: {lost[0]}. Put the videos in place first.")
    if lost:
        logger.warning("%d clips are left out, such as that %s.", len(lost), lost[0])
    for split in _by_split(clips).keys() - _by_split(placed).keys():
        logger.warning("The export has no %s split, as none of its clips can be read.", split)
    return placed


def _cut(clip: Clip, path: Path, target: Path) -> Path:
    import av

    from vidcap.video.reader import blaming
    from vidcap.video.thumbnails import preview_mp4

    fps = _FRAMES_FPS
    if path.is_file():
        with blaming(path), av.open(path, metadata_errors="ignore") as container:
            rates = (stream.average_rate for stream in container.streams.video)
            fps = min(max(round(next(rates, None) or 25), 1), 120)
    data = preview_mp4(Source(clip.id, path, "", clip.start, clip.end), 10**6, fps, crf=18)
    target.parent.mkdir(parents=True, exist_ok=True)
    target.write_bytes(data)
    return target


def _link(path: Path, target: Path) -> Path:
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        os.link(path.resolve(), target)
    except OSError:  # It is on another disk.
        shutil.copyfile(path, target)
    return target


def _file_name(clip: Clip, files: Mapping[str, Path]) -> str:
    """With its extension, where the annotations give none."""
    path = files.get(clip.id)
    return clip.video + path.suffix if path and path.stem == base_name(clip.video) else clip.video


def _by_split(clips: Iterable[Clip]) -> dict[Split, list[Clip]]:
    splits = {split: [clip for clip in clips if clip.split == split] for split in SPLITS}
    return {split: own for split, own in splits.items() if own}


def _write_lines(path: Path, records: Iterable[object]) -> None:
    write_text(path, "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records))
