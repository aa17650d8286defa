"""Inputs and arguments of the jobs that lead from videos to a split's features."""

from dataclasses import replace
from pathlib import Path

from vidcap.config.experiment import Experiment
from vidcap.config.features import BACKBONES, BackboneSettings, FeatureSettings
from vidcap.corpus.clips import Clip, Split
from vidcap.errors import VidcapError
from vidcap.features.pretrained import hub_model
from vidcap.files.digests import digest
from vidcap.project.catalog import SYNTHETIC
from vidcap.project.plan import Plan, Wildcards, pin_file
from vidcap.project.releases import FIRST_BACKBONE_KEYS, FIRST_BACKBONES, FIRST_FEATURE_KEYS
from vidcap.project.stamps import Argument, Arguments, added, digested, tracked, untracked


def rendered_videos(plan: Plan, w: Wildcards) -> list[str]:
    folder = f"{SYNTHETIC.format(dataset=plan.name)}/captions.csv"
    return [folder] if plan.dataset.synthetic else []


def backbone_model(plan: Plan, name: str) -> list[str]:
    backbone = plan.feature_set(name).backbone
    repository = hub_model(backbone) if backbone else None
    return [pin_file(repository, getattr(backbone, "revision", None))] if repository else []


def decoding(plan: Plan, w: Wildcards) -> Arguments:
    fps = float(w.fps)
    return {"fps": fps, "sources": _sources(plan, w.shard), **_discarding(plan, fps, w.shard)}


def frames(plan: Plan, w: Wildcards) -> list[str]:
    """A backbone that streams reads the videos themselves."""
    settings = plan.feature_set(w.features)
    index = f"{plan.folder}/frames/{settings.fps:g}fps/{w.shard}.json"
    return [index] if _reads_frames(settings) else []


def streamed_videos(plan: Plan, w: Wildcards) -> list[str]:
    return [] if frames(plan, w) else rendered_videos(plan, w)


def extraction(plan: Plan, w: Wildcards) -> Arguments:
    return {
        "features": plan.feature_set(w.features),
        "sources": _sources(plan, w.shard),
        "store": untracked(_store(plan, w.features, w.shard)),
        **_discarding(plan, plan.feature_set(w.features).fps, w.shard),
    }


def shard_indexes(plan: Plan, name: str, split: Split) -> list[str]:
    """What a split's extraction jobs leave. A fold draws on its whole dataset's."""
    if plan.feature_set(name).backbone is None:
        return []
    whole = plan.whole
    splits: list[Split] = [split] if whole is plan else ["train", "val"]
    shards = [shard for each in splits for shard in whole.catalog.shards(each)]
    return [f"{whole.folder}/features/{name}/shards/{shard}.json" for shard in shards]


def gathering(plan: Plan, w: Wildcards) -> Arguments:
    catalog = plan.catalog
    allowance = plan.dataset.max_bad_videos * plan.whole.catalog.total - len(catalog.missing)
    ids = [source.id for source in catalog.sources(w.split)]
    return {"ids": digested(ids), "most_bad": untracked(allowance)}


def imported_sets(experiment: Experiment) -> list[str]:
    return [name for name, settings in experiment.features.items() if settings.path]


def importing(plan: Plan, w: Wildcards) -> Arguments:
    from vidcap.features.imported import feature_files

    settings = plan.feature_set(w.features)
    path = Path(settings.path or "").expanduser()
    if not path.exists():
        remedy = plan.dataset.help or f"Put them there, or change features.{w.features}.path."
        raise VidcapError(f"The features {path} do not exist.\n{remedy.strip()}")
    clips: list[Clip] = [replace(clip, captions=()) for clip in plan.catalog.corpus.split(w.split)]
    content = {file: plan.project.digests.of(file) for file in feature_files(clips, path)}
    by_path = [content[file] for file in sorted(content)]
    return {
        "features": Argument(settings, settings.model_copy(update={"path": None})),
        "clips": digested(clips, [[(c.id, c.video, c.start, c.end) for c in clips], by_path]),
        "arrays": added(digest(list(content.values()))),  # In the order of their clips.
    }


def _sources(plan: Plan, shard: str) -> Argument:
    sources = plan.catalog.shard(shard)
    return digested(sources, [(source.id, source.key) for source in sources])


def _store(plan: Plan, name: str, shard: str) -> str:
    """A feature set's folder in the cache. It follows from code and settings, not from names."""
    settings, project = plan.feature_set(name), plan.project
    index = f"{plan.folder}/features/{name}/shards/{shard}.json"
    code = project.staleness.stamp("extract_features", {"features": settings}, index)["code"]
    return f"features/{digest([code, tracked(settings, project.digests, _first_keys(settings))])}"


def _first_keys(settings: FeatureSettings) -> dict[str, object]:
    """A key that a later release has added is part of a folder's name only when it is set."""
    backbone, keys = settings.backbone, set()
    if backbone and backbone.name in FIRST_BACKBONES:
        keys = set(FIRST_BACKBONE_KEYS)
    elif backbone and backbone.name not in BACKBONES.entries:
        keys = {"name", *type(backbone).model_fields.keys() - BackboneSettings.model_fields.keys()}
    return dict.fromkeys(FIRST_FEATURE_KEYS) | {"backbone": dict.fromkeys(keys)}


def _discarding(plan: Plan, fps: float, shard: str) -> Arguments:
    """If frames aren't kept: where they lie meanwhile, and the stores that they are for."""
    if plan.project.config.keep_frames:
        return {"discard": untracked(None)}
    sets = {name: plan.feature_set(name) for name in plan.experiment.feature_sets(plan.rows)}
    users = [name for name, each in sets.items() if _reads_frames(each) and each.fps == fps]
    frames = f"frames/passing-{digest([str(Path.cwd()), plan.name, fps, shard])}"
    return {
        "discard": untracked({"frames": frames, "for": [_store(plan, u, shard) for u in users]})
    }


def _reads_frames(settings: FeatureSettings) -> bool:
    return settings.backbone is not None and not settings.streams
