"""Inputs and arguments of the jobs that lead from videos to a split's features."""

import json
from dataclasses import replace
from pathlib import Path

from vidcap.config.features import FeatureSettings
from vidcap.corpus.clips import Clip, Split
from vidcap.errors import VidcapError
from vidcap.features.pretrained import hub_model
from vidcap.files.digests import digest
from wiring.catalog import SYNTHETIC
from wiring.jobs import Wildcards
from wiring.plan import Plan, pin_file
from wiring.stamps import Arguments, Given, digested, untracked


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


def extraction_inputs(plan: Plan, w: Wildcards) -> dict[str, list[str]]:
    settings = plan.feature_set(w.features)
    frames = f"{plan.folder}/frames/{settings.fps:g}fps/{w.shard}.json"
    return {
        "frames": [frames] if _reads_frames(settings) else [],
        "videos": [] if _reads_frames(settings) else rendered_videos(plan, w),
        "pretrained": backbone_model(plan, w.features),
    }


def extraction(plan: Plan, w: Wildcards) -> Arguments:
    return {
        **_extraction(plan, w.features, w.shard),
        "store": untracked(_store(plan, w.features, w.shard)),
        **_discarding(plan, plan.feature_set(w.features).fps, w.shard),
    }


def shard_receipts(plan: Plan, name: str, split: Split) -> list[str]:
    """What a split's extraction jobs leave. A fold draws on its whole dataset's."""
    if plan.feature_set(name).backbone is None:
        return []
    whole = plan.whole
    splits: list[Split] = [split] if whole is plan else ["train", "val"]
    shards = [shard for each in splits for shard in whole.catalog.shards(each)]
    return [f"{whole.folder}/features/{name}/shards/{shard}.json" for shard in shards]


def collecting_script(plan: Plan, w: Wildcards) -> str:
    return "gather_features" if plan.feature_set(w.features).backbone else "import_features"


def collecting(plan: Plan, w: Wildcards) -> Arguments:
    settings, catalog = plan.feature_set(w.features), plan.catalog
    if settings.backbone:
        allowance = plan.dataset.max_bad_videos * plan.whole.catalog.total - len(catalog.missing)
        return {
            "ids": digested([source.id for source in catalog.sources(w.split)]),
            "most_bad": untracked(allowance),
        }
    from vidcap.features.imported import feature_files

    path = Path(settings.path or "").expanduser()
    if not path.exists():
        remedy = plan.dataset.help or f"Put them there, or change features.{w.features}.path."
        raise VidcapError(f"The features {path} do not exist.\n{remedy.strip()}")
    clips: list[Clip] = [replace(clip, captions=()) for clip in catalog.corpus.split(w.split)]
    content = [catalog.digests.of(file) for file in feature_files(clips, path)]
    return {
        "features": Given(settings, settings.model_copy(update={"path": None})),
        "clips": digested(clips, [[(c.id, c.video, c.start, c.end) for c in clips], content]),
    }


def _sources(plan: Plan, shard: str) -> Given:
    sources = plan.catalog.shard(shard)
    return digested(sources, [(source.id, source.key) for source in sources])


def _extraction(plan: Plan, name: str, shard: str) -> Arguments:
    return {"features": plan.feature_set(name), "sources": _sources(plan, shard)}


def _store(plan: Plan, name: str, shard: str) -> str:
    """A feature set's folder in the cache. It follows from code and settings, not from names."""
    wildcards = {"dataset": plan.name, "features": name, "shard": shard}
    arguments = {**_extraction(plan, name, shard), "store": None, "discard": None}
    stamp = json.loads(plan.project.stamp("extract_features", wildcards, arguments))
    return f"features/{digest([stamp['code'], stamp['settings']['features']])}"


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
    return settings.backbone is not None and not settings.backbone.streams
