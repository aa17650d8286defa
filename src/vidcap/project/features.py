"""What the rules that lead from videos to a split's features ask."""

from dataclasses import replace
from functools import cache
from pathlib import Path

from vidcap.config.features import FeatureSettings
from vidcap.corpus.clips import Split
from vidcap.errors import VidcapError
from vidcap.files.digests import digest
from vidcap.project import first_release
from vidcap.project.catalog import SYNTHETIC
from vidcap.project.params import Param, digested, tracked
from vidcap.project.plan import Plan, Wildcards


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
    named_by = tracked(settings, project.digests, first_release.folder_keys(settings))
    return f"features/{digest([code, named_by])}"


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


def _reads_frames(settings: FeatureSettings) -> bool:
    return settings.backbone is not None and not settings.streams
