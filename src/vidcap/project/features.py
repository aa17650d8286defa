"""What the rules that lead from videos to a split's features ask."""

from collections import Counter
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from vidcap.config.features import FeatureSettings
from vidcap.corpus.clips import Split
from vidcap.errors import VidcapError
from vidcap.files.digests import digest
from vidcap.project import first_release
from vidcap.project.catalog import SYNTHETIC
from vidcap.project.params import Param, digested, tracked
from vidcap.project.plan import Plan, Wildcards
from vidcap.project.precision import PrecisionPin
from vidcap.project.shards import ShardIndex


def rendered_videos(plan: Plan, w: Wildcards) -> list[str]:
    return [f"{SYNTHETIC.format(dataset=plan.name)}/captions.csv"] if plan.dataset.synthetic else []


def frames(plan: Plan, w: Wildcards) -> list[str]:
    """None for a backbone that streams, which reads the videos themselves."""
    settings = plan.feature_set(w.features)
    index = f"{plan.folder}/frames/{settings.fps:g}fps/{w.shard}.json"
    return [index] if _reads_frames(settings) else []


def shard_indexes(plan: Plan, name: str, split: Split) -> list[str]:
    """What a split's extraction jobs leave. A fold draws on its whole dataset's."""
    if plan.feature_set(name).backbone is None:
        return []
    whole = plan.whole
    splits: list[Split] = [split] if whole is plan else ["train", "val"]
    shards = [shard for each in splits for shard in whole.catalog.shards(each)]
    return [f"{whole.folder}/features/{name}/shards/{shard}.json" for shard in shards]


def store(plan: Plan, name: str, shard: str) -> str:
    """A feature set's folder in the cache. It follows from code and settings, not from names."""
    settings, project = plan.feature_set(name), plan.project
    index = f"{plan.folder}/features/{name}/shards/{shard}.json"
    code = project.staleness.stamp("extract_features", {"features": settings}, index)["code"]
    return f"features/{digest([code, _folder_keys(plan, settings)])}"


@cache
def precision_pin(plan: Plan, name: str) -> PrecisionPin | None:
    """Each change of the set's settings makes all its features anew, and so chooses anew."""
    plan, found = plan.whole, Counter[Any]()
    if (settings := plan.feature_set(name)).asked_precision != "auto":
        return None
    home, named_by = Path(plan.folder, "features", name), _folder_keys(plan, settings)
    if not any((pin := home / f"precision-{digest(named_by)}").glob("[!.]*")):
        for path in sorted(home.glob("shards/*.json")):
            with suppress(VidcapError):  # A damaged one is made again.
                if (index := ShardIndex.load(path)).store.startswith(store(plan, name, path.stem)):
                    found[index.precision] += len(index.keys)
    return PrecisionPin(pin, max(found, key=found.__getitem__, default=None))


def passing_frames(plan: Plan, w: Wildcards) -> tuple[str, list[str]] | None:
    """If frames aren't kept: where they lie meanwhile, and the stores that they are for."""
    if plan.project.config.keep_frames:
        return None
    fps = float(w.get("fps") or plan.feature_set(w.features).fps)
    sets = {name: plan.feature_set(name) for name in plan.experiment.feature_sets(plan.rows)}
    users = [name for name, each in sets.items() if _reads_frames(each) and each.fps == fps]
    folder = f"frames/passing-{digest([str(Path.cwd()), plan.name, fps, w.shard])}"
    return folder, [store(plan, name, w.shard) for name in users]


def import_settings(plan: Plan, w: Wildcards) -> Param:
    settings = plan.feature_set(w.features)
    return Param(settings, settings.model_copy(update={"path": None}))


def imported_clips(plan: Plan, w: Wildcards) -> Param:
    clips = [replace(clip, captions=()) for clip in plan.catalog.corpus.split(w.split)]
    content = [each for _, each in sorted(arrays(plan, w.features, w.split).items())]
    return digested(clips, [[(c.id, c.video, c.start, c.end) for c in clips], content])


@cache
def arrays(plan: Plan, name: str, split: Split) -> dict[Path, str]:
    """The digest of each file of an imported set, in the order of their clips."""
    from vidcap.features.imported import feature_files

    path = Path(plan.feature_set(name).path or "").expanduser()
    if not path.exists():
        remedy = plan.dataset.help or f"Put them there, or change features.{name}.path."
        raise VidcapError(f"The features {path} do not exist.\n{remedy.strip()}")
    files = feature_files(plan.catalog.corpus.split(split), path)
    return {file: plan.project.digests.of(file) for file in files}


def _folder_keys(plan: Plan, settings: FeatureSettings) -> object:
    return tracked(settings, plan.project.digests, first_release.folder_keys(settings))


def _reads_frames(settings: FeatureSettings) -> bool:
    return settings.backbone is not None and not settings.streams
