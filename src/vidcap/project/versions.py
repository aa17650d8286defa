"""Each stage's result version. A stage goes by its script's name, and starts at version 1.

When a change to vidcap alters what a stage should give, add the next version here. Results of an
earlier one are then made again, and `vidcap check` gives the reason. A refactoring needs nothing.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from vidcap.project.params import Params
from vidcap.project.provenance import Provenance
from vidcap.project.shards import ShardIndex, failures, video_corrections


@dataclass(frozen=True)
class Version:
    reason: str
    # Whether a finished job is affected. Without it all are, and the cache gets new folders.
    touches: Callable[[Params, Provenance], bool] | None = None


def _misread_a_video(params: Params, entry: Provenance) -> bool:
    failed = failures(filter(Path.exists, map(Path, entry["outputs"])))
    return any(
        video_corrections(source.path)
        or re.search("no such file|Permission denied|Input/output", failed.get(source.id, ""), re.I)
        for source in params["sources"].value
        if source.verify
    )


def _has_odd_precision(params: Params, entry: Provenance) -> bool:
    pin, index = params["pin"].value, Path(entry["outputs"][0])
    return bool(pin and index.exists() and ShardIndex.load(index).precision != pin.read())


def _has_other_clips(params: Params, entry: Provenance) -> bool:
    return bool(params["clips"].identity != entry["stamp"]["settings"]["clips"])


def _has_features(params: Params, entry: Provenance) -> bool:
    """To gather deleted features again would rerun all that was trained on them."""
    return all(map(Path.exists, map(Path, params["compared"].value)))


def _has_adapters(params: Params, entry: Provenance) -> bool:
    return any(Path(entry["outputs"][0]).glob("models/*/adapter"))


def _has_errors(params: Params, entry: Provenance) -> bool:
    import pyarrow.parquet as pq

    table = Path(f"{Path(entry['outputs'][0]).parents[1]}.parquet")
    if not table.is_file():
        return True
    rows = pq.read_table(table, columns=["id", "error"]).drop_null()
    return not {source.id for source in params["sources"].value}.isdisjoint(rows["id"].to_pylist())


_VIDEOS = {
    2: Version("a video's colours or times were misread, or it was not opened", _misread_a_video)
}
_PRECISION = {3: Version("the other shards have another precision", _has_odd_precision)}
_PERMUTATION = {2: Version("p-values come from a permutation test, which is valid at every size")}

VERSIONS: dict[str, dict[int, Version]] = {
    "decode_videos": _VIDEOS,
    "extract_features": _VIDEOS | _PRECISION,
    "caption_library": {2: Version("an error that may have passed is tried again", _has_errors)},
    "write_corpus": {
        3: Version(
            "unless you have edited them, the annotations were misread or wrongly split, or a "
            "training video was also held out; see `vidcap inspect`",
            _has_other_clips,
        )
    },
    "report_data": {2: Version("near-copies of training videos are reported", _has_features)},
    "write_bundle": {2: Version("its card's code now gives its captions", _has_adapters)},
    "write_table": _PERMUTATION,
    "write_development_table": _PERMUTATION,
    "write_ablation_table": _PERMUTATION,
    "write_report": _PERMUTATION,
    "write_library": {2: Version("its page plays, filters and searches as it should")},
}


def since(script: str, version: int = 1) -> dict[int, Version]:
    """The versions of a stage that came after this one."""
    return {number: each for number, each in VERSIONS.get(script, {}).items() if number > version}
