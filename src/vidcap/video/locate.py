"""Match clips to the files that hold their videos, or their features."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from pathlib import Path

from vidcap.corpus.clips import Clip
from vidcap.corpus.names import VIDEO_EXTENSIONS, base_name, folders, normal_name, without_extension
from vidcap.errors import VidcapError
from vidcap.video.find import image_folders, listing, wanted_files


@dataclass(frozen=True)
class Located:
    paths: dict[str, Path]  # By clip id.
    missing: list[str]  # The ids of clips without a file.
    unlisted: dict[str, Path]  # Files that no clip names, under ids that no clip has.


def locate_videos(
    clips: Iterable[Clip], folder: Path, suffixes: Collection[str] = VIDEO_EXTENSIONS
) -> Located:
    """Find each clip's file. Pass the clips of all splits, or the others' count as unlisted."""
    clips, names = list(clips), listing(folder)
    stems = {file: name_stem(file, suffixes) for file in wanted_files(folder, names, suffixes)}
    found = match_names([clip.video for clip in clips], stems, folder, suffixes)
    if suffixes == VIDEO_EXTENSIONS and (rest := [c.video for c in clips if c.video not in found]):
        frames = {name: name_stem(name) for name in image_folders(names) if name}
        found |= match_names(rest, frames, folder)
    taken = set(found.values())
    others = {file: stem for file, stem in stems.items() if file not in taken}
    return Located(
        paths={clip.id: folder / found[clip.video] for clip in clips if clip.video in found},
        missing=[clip.id for clip in clips if clip.video not in found],
        unlisted={id: folder / file for id, file in _new_ids(others, clips).items()},
    )


def name_stem(name: str, suffixes: Collection[str] = VIDEO_EXTENSIONS) -> str:
    once = without_extension(normal_name(name), suffixes)
    return without_extension(once, {*suffixes, *VIDEO_EXTENSIONS})  # For "clip.mp4.npy".


def match_names(
    videos: Iterable[str],
    stems: dict[str, str],
    folder: Path,
    suffixes: Collection[str] = VIDEO_EXTENSIONS,
) -> dict[str, str]:
    """From each video to one of the files under `folder`, which `stems` gives the names of."""
    wanted = {video: name_stem(video, suffixes) for video in videos}
    named = {part for name in wanted.values() for part in folders(name)}
    present = _folders_under(folder, stems.values()) if named else set()

    def elsewhere(video: str, file: str) -> bool:
        """Whether the name's folder is here too, or the file's is one that others name."""
        stated, real = folders(wanted[video]), folders(stems[file])
        return bool((stated - real) & present or (real - stated) & named)

    found: dict[str, str] = {}
    # Only files that no exact name claims can match loosely: "7" never takes the file of "007".
    for spell in (str, _loosely):
        found |= _match(folder, wanted, stems, spell, elsewhere)
        taken = set(found.values())
        wanted = {video: name for video, name in wanted.items() if video not in found}
        stems = {file: name for file, name in stems.items() if file not in taken}
        if not wanted:
            break
    return found


def _folders_under(folder: Path, files: Iterable[str]) -> set[str]:
    """Their names: of the empty ones too, and of those behind links."""
    walked = (normal_name(name).casefold() for _, names, _ in os.walk(folder) for name in names)
    return {*walked, *(part for file in files for part in folders(file))}


def _loosely(name: str) -> str:
    """Spreadsheets drop leading zeros, Windows ignores case, and Label Studio adds a prefix."""
    name = re.sub(r"^data/(upload/\d+/[0-9a-f]{8}-|local-files/\?d=)", "", name)
    return re.sub(r"(?<![^/])0+(?=\d+$)", "", name.casefold())


def _match(
    folder: Path,
    wanted: dict[str, str],
    stems: dict[str, str],
    spell: Callable[[str], str],
    elsewhere: Callable[[str, str], bool],
) -> dict[str, str]:
    """From each video to its file, where one's path ends as the other's does."""
    whole, ending = defaultdict(list), defaultdict(list)
    for file, stem in stems.items():
        tails = _tails(spell(stem))
        whole[tails[0]].append(file)
        for tail in tails[1:]:
            ending[tail].append(file)
    shared = Counter(tail for name in set(wanted.values()) for tail in _tails(spell(name)))

    owners: dict[str, str] = {}
    for video, name in wanted.items():
        name, *shorter = _tails(spell(name))
        files = whole.get(name) or ending.get(name)
        if not files:  # The annotations may name folders that are not here.
            near = next((whole[tail] for tail in shorter if tail in whole), [])
            if not near and shorter and shared[shorter[-1]] == 1:
                near = next((ending[tail] for tail in shorter if tail in ending), [])
            files = [file for file in near if not elsewhere(video, file)]
        if not files:
            continue
        file = _only(folder, video, files)
        if owners.setdefault(file, video) != video:
            raise VidcapError(
                f'"{owners[file]}" and "{video}" both match {folder / file}. In the annotations, '
                "give each video one name, with its folder as it is on disk."
            )
    return {video: file for file, video in owners.items()}


def _tails(name: str) -> list[str]:
    parts = name.split("/")
    return ["/".join(parts[start:]) for start in range(len(parts))]


def _only(folder: Path, video: str, files: list[str]) -> str:
    if len(files) > 1:
        name = base_name(normal_name(video)).lower()
        files = [file for file in files if base_name(normal_name(file)).lower() == name] or files
    others = [file for file in files[1:] if not _same_file(folder / file, folder / files[0])]
    if others:
        raise VidcapError(
            f'{folder}: "{video}" could be {files[0]} or {others[0]}. Remove one, or give the '
            "folder and extension in the annotations."
        )
    return files[0]


def _same_file(one: Path, other: Path) -> bool:
    return one.exists() and other.exists() and one.samefile(other)  # Not so in an archive.


def _new_ids(stems: dict[str, str], clips: list[Clip]) -> dict[str, str]:
    """Name each file as briefly as keeps it apart from the others, and from the clips."""
    uses = Counter(name for stem in stems.values() for name in {stem, base_name(stem)})
    uses.update({clip.id for clip in clips})
    named = {}
    for file, stem in stems.items():
        free = (name for name in (base_name(stem), stem) if uses[name] == 1)
        named[next(free, f"./{file}" if uses[file] else file)] = file
    return named
