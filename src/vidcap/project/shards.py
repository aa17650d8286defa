"""A shard's index: which videos a job has put in which store of the cache, and which failed.

The stores are no outputs of any rule, or Snakemake would delete them before each rerun.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from functools import cache
from pathlib import Path
from typing import Self

from vidcap.errors import VidcapError
from vidcap.files.digests import ContentDigests, digest
from vidcap.files.formats import Format
from vidcap.files.packs import stored_keys
from vidcap.video.corrections import corrections
from vidcap.video.source import Source

DIGESTS = Path(".snakemake/vidcap/digests.json")
_INDEX = Format("receipt", 1)
_USER = Format("cache_user", 1)

video_corrections = cache(corrections)


@dataclass(frozen=True)
class ShardIndex:
    store: str  # Within the cache, which may move.
    keys: dict[str, str]
    failed: dict[str, str]

    @property
    def precision(self) -> str:
        """Of features whose settings say `auto`."""
        return self.store.rpartition("-")[2]

    @classmethod
    def of(cls, store: str, sources: Iterable[Source], failed: Mapping[str, str]) -> Self:
        keys = {source.id: source.key for source in sources if source.id not in failed}
        return cls(store, keys, dict(failed))

    @classmethod
    def load(cls, path: Path) -> Self:
        return cls(**_INDEX.read(path))

    def save(self, path: Path) -> None:
        _INDEX.write(path, asdict(self))


def register_user(cache: Path) -> None:
    """So that cleaning a shared cache can ask every project what it still refers to."""
    user = {"folder": str(Path.cwd()), "cache": str(cache.resolve())}
    path = cache / "projects" / f"{digest(user)}.json"
    try:
        if not path.exists():
            _USER.write(path, user)
    except OSError as error:
        raise VidcapError(
            f"The cache {cache} can't be written to: {error.strerror}. Change `cache`."
        ) from None


def cache_users(cache: Path) -> set[Path]:
    """A cache that was copied also lists the users of its original. They are left out."""
    users = set()
    for user in map(_USER.read, cache.glob("projects/*.json")):
        theirs = Path(user["cache"])
        if not theirs.is_dir() or theirs.samefile(cache):
            users.add(Path(user["folder"]))
    return users


def stored_sources(sources: Sequence[Source]) -> list[Source]:
    """With the keys that they have in the cache. That takes PyAV, so planning does without."""
    digests = ContentDigests(DIGESTS)
    for source in sources:
        source.watch(digests)
    return [replace(s, corrections=video_corrections(s.path)) if s.verify else s for s in sources]


def lacking_features(sources: Sequence[Source], cache: Path, stores: Iterable[str]) -> list[Source]:
    """The sources that one of the stores lacks. A store has a folder for each hub revision."""
    held = [set().union(*map(stored_keys, (cache / store).glob("*/"))) for store in stores]
    return [source for source in sources if any(source.key not in keys for keys in held)]


def failures(indexes: Iterable[Path]) -> dict[str, str]:
    return {id: cause for path in indexes for id, cause in ShardIndex.load(path).failed.items()}


def check_failures(indexes: Iterable[Path], most: float) -> None:
    failed = failures(indexes)
    if failed and len(failed) > most:
        listed = [f"  {id}: {cause}" for id, cause in sorted(failed.items())[:10]]
        problem = f"{len(failed)} videos can't be used, which is too many, such as:"
        remedy = "Replace them, or raise the dataset's max_bad_videos to go on without them."
        raise VidcapError("\n".join([problem, *listed, remedy]))


def locate_features(
    indexes: Iterable[Path], ids: Iterable[str], cache: Path
) -> tuple[dict[str, str], dict[str, Path]]:
    """The key and the store of each id that has features. After `vidcap keep`, stores differ."""
    holder = {id: index for index in map(ShardIndex.load, indexes) for id in index.keys}
    keys = {id: holder[id].keys[id] for id in ids if id in holder}
    return keys, {id: cache / holder[id].store for id in keys}


@contextmanager
def voided_on_error(indexes: Iterable[Path]) -> Iterator[None]:
    """If the cache no longer holds what the indexes say, their jobs have to run again."""
    try:
        yield
    except VidcapError as error:
        for path in indexes:
            path.unlink(missing_ok=True)
        raise VidcapError(f"{error}\nThe next run extracts what the cache lacks.") from error
