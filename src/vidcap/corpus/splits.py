"""The names of splits, and splits made by a stable hash."""

import hashlib
import re
import unicodedata
from pathlib import PurePosixPath

from vidcap.corpus.clips import Split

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
