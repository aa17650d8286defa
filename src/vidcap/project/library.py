"""Inputs and arguments of the jobs that caption all of a dataset's videos."""

import zlib
from functools import cache
from pathlib import Path

from vidcap.bundle.manifest import MANIFEST, read_manifest
from vidcap.captioning.pretrained import NAME, SIZE, Pretrained
from vidcap.captioning.records import Request
from vidcap.config.consistency import other_system
from vidcap.config.features import TransformersSettings, VlmTowerSettings
from vidcap.corpus.clips import SPLITS
from vidcap.errors import VidcapError
from vidcap.project.params import Param, Params, by_content, digested
from vidcap.project.plan import Plan, Wildcards
from vidcap.video.source import Source


def default_targets(plan: Plan) -> list[str]:
    """Of a dataset that has only videos."""
    systems = [row for row in plan.rows if plan.system(row).source] or [NAME]
    return [f"{plan.folder}/library/{system}.parquet" for system in systems]


def bundle(plan: Plan, w: Wildcards) -> list[str]:
    """The bundle, if this workflow makes it."""
    if _is_pretrained(plan, w):
        return []
    if source := plan.system(w.system).source:
        found = other_system(source, plan.project.config.datasets)
        return [f"{plan.other(found[0]).folder}/bundles/{found[1]}"] if found else []
    if not plan.splits("train"):
        raise VidcapError(
            f"The dataset {plan.name} has no captions to make {w.system} from. Ask for "
            f"{plan.folder}/library/{NAME}.parquet, or for a system that comes `from` a bundle."
        )
    return [f"{plan.folder}/bundles/{w.system}"]


def pretrained(plan: Plan, w: Wildcards) -> list[str]:
    sets = ("vlm", plan.dataset.grounding.features) if _is_pretrained(plan, w) else ()
    return plan.backbones(sets)


def request(plan: Plan, w: Wildcards, *without: str) -> Request:
    return Request(**plan.dataset.library.model_dump(exclude={"prompt", "style", *without}))


def sources(plan: Plan, w: Wildcards) -> Param:
    return by_content(_shards(plan).get(w.shard, []))


def captioner(plan: Plan, w: Wildcards) -> Params:
    return {"model": _model(plan)} if _is_pretrained(plan, w) else _bundle(plan, w)


def indexes(plan: Plan, w: Wildcards) -> list[str]:
    return [f"{plan.folder}/library/{w.system}/shards/{shard}.json" for shard in _shards(plan)]


def paths(plan: Plan, w: Wildcards) -> Param:
    paths = [(source.id, str(source.path)) for shard in _shards(plan).values() for source in shard]
    return digested(sorted(paths))


def shard_names(count: int) -> list[str]:
    return [f"all-{index}" for index in range(count)]


@cache
def _shards(plan: Plan) -> dict[str, list[Source]]:
    """They follow from the ids, so that adding videos moves no others."""
    names = shard_names(plan.dataset.shards)
    shards: dict[str, list[Source]] = {name: [] for name in names}
    for split in SPLITS:
        for source in plan.catalog.sources(split):
            shards[names[zlib.crc32(source.id.encode()) % len(names)]].append(source)
    return shards


def _is_pretrained(plan: Plan, w: Wildcards) -> bool:
    return bool(w.system == NAME and NAME not in plan.experiment.systems)


def _model(plan: Plan) -> Pretrained:
    name, settings = plan.dataset.grounding.features, plan.dataset.library
    tower, grounding = plan.feature_set("vlm").backbone, plan.feature_set(name).backbone
    if not (isinstance(tower, VlmTowerSettings) and isinstance(grounding, TransformersSettings)):
        raise VidcapError(
            f"`{NAME}` takes its models from features.vlm and features.{name}. Leave their "
            "backbones' names as `vlm` and `transformers`."
        )
    tower = tower.model_copy(update={"size": SIZE})  # As `vidcap caption` has it.
    return Pretrained(
        tower=tower, grounding=grounding, prompt=settings.prompt, style=settings.style
    )


def _bundle(plan: Plan, w: Wildcards) -> Params:
    system = plan.system(w.system)
    own = system.decoding if system.source and system.decoding.model_fields_set else None
    if made := bundle(plan, w):
        return {"bundle": made[0], "trusted": True, "decoding": own}
    read_manifest(folder := Path(str(system.source)).expanduser())
    content = plan.project.digests.of(folder / MANIFEST)  # It lists its files' digests.
    return {"bundle": Param(folder, content), "trusted": system.trust_code, "decoding": own}
