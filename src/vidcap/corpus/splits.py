"""The names of splits, and splits made by a stable hash."""

import hashlib
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable
from pathlib import PurePosixPath
from posixpath import basename, dirname

from vidcap.corpus.clips import Split
from vidcap.corpus.names import without_extension

SPLIT_NAMES: dict[str, Split] = {
    **dict.fromkeys(("train", "training", "restval"), "train"),
    **dict.fromkeys(("val", "valid", "validate", "validation", "dev", "development"), "val"),
    **dict.fromkeys(("test", "testing"), "test"),
    **dict.fromkeys(("unlabelled", "unlabeled"), "unlabelled"),
}
EVAL = ("eval", "evaluation")  # The test split, unless there is one beside it.
TRAIN_SHARE, VAL_SHARE = 0.8, 0.1
_QUALIFIER = re.compile(
    r"^(public|private|mini)[-_ ]?|[-_ ]?(\d+k?|set|split|public|private|(un)?seen)$|[-_ ][ab]$"
)
_CAMERA = re.compile(
    r"(?i)((cam(era)?|view|image|front|back|rear|side|top|left|right|wrist|hand|head|overhead|high|"
    r"low|ego|exo|ext(erior)?|rgb|depth)([-_. ]?0?\d)?[-_. ]?)+"
)
_BY_CHANCE = 4  # So many folders may share a name that means nothing.


def split_in_name(name: str) -> Split | None:
    """The split that a file's name tells: `captions_val2.json`, but not `train_val.json`."""
    words = re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", PurePosixPath(name).name)
    named = {SPLIT_NAMES[word] for word in map(str.lower, words) if word in SPLIT_NAMES}
    return named.pop() if len(named) == 1 else None


def is_split(name: object) -> bool:
    return isinstance(name, str) and split_named(name) is not None


def split_named(name: str, eval_split: Split = "test") -> Split | None:
    """The split that a value or a folder's name tells: `Validation`, `val_1`, `public_test`."""
    name = unicodedata.normalize("NFKC", name).strip().lower().rstrip(".")
    name = _QUALIFIER.sub("", name)
    return eval_split if name in EVAL else SPLIT_NAMES.get(name)


def position(group: str, purpose: str = "split") -> float:
    """A place in [0, 1) that depends on nothing else, so that new groups move no old one."""
    return int.from_bytes(hashlib.sha256(f"{purpose}:{group}".encode()).digest()[:6]) / 2**48


def hashed_split(group: str) -> Split:
    place = position(group)
    return "train" if place < TRAIN_SHARE else "val" if place < TRAIN_SHARE + VAL_SHARE else "test"


def episodes(videos: Iterable[str]) -> dict[str, str]:
    """The episode of each video whose own name doesn't tell it apart: `day3` for day3/front.mp4.

    Where the name does, as in front/day3.mp4 and cats/7.mp4, it is the name that is hashed.
    """
    stems = {video: without_extension(video) for video in videos}
    homes, are_files = stems, True
    while folders := _folders_of_views(set(homes.values()), are_files):
        homes = {
            v: dirname(home) if dirname(home) in folders else home for v, home in homes.items()
        }
        are_files = False
    found = {  # front/day3/rgb.mp4 and side/day3/rgb.mp4 are one episode too.
        video: "/".join(part for part in home.split("/") if not _CAMERA.fullmatch(part))
        for video, home in homes.items()
        if home != stems[video]
    }
    uses = Counter(map(basename, set(found.values())))
    return {
        video: basename(path) if uses[basename(path)] == 1 else path
        for video, path in found.items()
        if path
    }


def _folders_of_views(paths: set[str], are_files: bool) -> set[str]:
    """The folders that mostly hold cameras, or names that recur in more folders than they hold."""
    uses, held = Counter(map(basename, paths)), defaultdict(list)
    for path in paths:
        held[dirname(path)].append(basename(path))

    def is_view(name: str, among: int) -> bool:
        if _CAMERA.fullmatch(name):
            return uses[name] > 1
        is_episode = not are_files and among > 1 and any(map(str.isdigit, name))
        return uses[name] > max(among, _BY_CHANCE) and not is_episode

    return {
        folder
        for folder, names in held.items()
        if folder and 2 * sum(is_view(name, len(names)) for name in names) > len(names)
    }
