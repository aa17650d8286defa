"""The jobs that caption from the videos themselves: a library, and an untuned model's row."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from vidcap.bundle.manifest import MANIFEST, read_manifest
from vidcap.captioning.library import Outcome, caption_sources
from vidcap.captioning.names import Untuned, untuned
from vidcap.captioning.pipeline import Task
from vidcap.captioning.pretrained import NAME, SIZE, Pretrained
from vidcap.captioning.records import SUMMARY, UNCALIBRATED, Request
from vidcap.captioning.speech import WHISPER
from vidcap.config.consistency import other_system
from vidcap.config.features import TransformersSettings, VlmTowerSettings
from vidcap.config.library import DescriberOptions
from vidcap.errors import VidcapError
from vidcap.files.digests import ContentDigests, digest
from vidcap.files.formats import Format
from vidcap.project.catalog import sharded
from vidcap.project.params import Param, Params, by_content, digested
from vidcap.project.plan import Plan, Wildcards, pins
from vidcap.project.shards import DIGESTS
from vidcap.video.source import Source

if TYPE_CHECKING:
    from vidcap.project.script import Job

# Each video's path and entry, as of the last table. It is no output, which a rerun would delete.
_SEEN = Format("library_videos", 1)


def default_targets(plan: Plan) -> list[str]:
    """Of a dataset that has only videos."""
    rows = [row for row in plan.rows if plan.system(row).source or plan.system(row).describer]
    return [f"{plan.folder}/library/{system}.parquet" for system in rows or [NAME]]


def bundle(plan: Plan, w: Wildcards) -> list[str]:
    """The bundle, if this workflow makes it."""
    if plan.system(w.system).describer:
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


def untuned_model(plan: Plan, name: str, **options: Any) -> Untuned:
    """As `vidcap caption` has it. But here a bare `pretrained` is the model that `vlm` tunes."""
    system, grounded_by = plan.system(name), plan.dataset.grounding.features
    model = untuned(str(system.describer), **system.options | options)
    if not isinstance(model, Pretrained):
        return model
    tower, grounding = plan.feature_set("vlm").backbone, plan.feature_set(grounded_by).backbone
    if not (isinstance(tower, VlmTowerSettings) and isinstance(grounding, TransformersSettings)):
        raise VidcapError(
            f"`{NAME}` takes its models from features.vlm and features.{grounded_by}. Leave their "
            "backbones' names as `vlm` and `transformers`."
        )
    as_asked = {"size": SIZE, "input": model.tower.input}
    tower = tower.model_copy(update=as_asked) if system.describer == NAME else model.tower
    return model.model_copy(update={"tower": tower, "grounding": grounding})


def needs_gpu(plan: Plan, w: Wildcards) -> bool:
    return not plan.system(w.system).is_served


def hub_models(plan: Plan, name: str) -> list[str]:
    model = plan.system(name).describer and untuned_model(plan, name)
    return pins([model.tower, model.grounding]) if isinstance(model, Pretrained) else []


def downloads(plan: Plan, w: Wildcards) -> list[str]:
    library = plan.dataset.library
    whisper = TransformersSettings(name="transformers", model=library.whisper or WHISPER)
    return hub_models(plan, w.system) + pins([whisper] * library.speech)


def captioner(plan: Plan, w: Wildcards) -> Params:
    system, options = plan.system(w.system), plan.dataset.library.options
    if system.describer:
        frames = plan.feature_set("vlm").frames
        is_set = frames != plan.project.defaults["features"]["vlm"]["frames"]
        if is_set and not (system.frames or system.is_served):
            options = {"frames": frames} | options
        model = untuned_model(plan, w.system, **options)
        if plan.dataset.library.min_confidence and not model.abilities().calibrated_on:
            raise VidcapError(f"datasets.{plan.name}.library: {w.system} {UNCALIBRATED}")
        return {"model": model}
    own = system.decoding if system.source and system.decoding.model_fields_set else None
    if made := bundle(plan, w):
        return {"bundle": made[0], "trusted": True, "decoding": own}
    read_manifest(folder := Path(str(system.source)).expanduser())
    content = plan.project.digests.of(folder / MANIFEST)  # It lists its files' digests.
    return {"bundle": Param(folder, content), "trusted": system.trust_code, "decoding": own}


def editing(plan: Plan, w: Wildcards) -> Request | None:
    """What is done to the stored records on their way to the table, if anything."""
    request = _request(plan, w)
    edits = request.shots or request.min_confidence or request.prefix or request.camera
    return request if edits else None


def stored_request(plan: Plan, w: Wildcards) -> Request:
    """Without what only edits records, so that changing that captions nothing.

    Release 0.1 withheld captions before it stored them. Those stores serve for any higher limit.
    """
    request, ledger = _request(plan, w), plan.project.ledger
    entry = ledger.get(f"{plan.folder}/library/{w.system}/shards/all-0.json")
    stored = entry["stamp"]["settings"]["request"].get("min_confidence") if entry else None
    serves = stored and stored <= (request.min_confidence or 0)
    return replace(request, min_confidence=stored if serves else None, prefix=None)


def sources(plan: Plan, w: Wildcards) -> Param:
    videos, request = by_content(_shards(plan, w.system).get(w.shard, [])), _request(plan, w)
    beside = [(each.id, file) for each in videos.value for file in request.beside(each.path)]
    others = []
    for id, file in beside:
        try:
            others.append((id, plan.project.digests.of(file)))
        except OSError:  # The job fails that video alone.
            others.append((id, "unreadable"))
    return digested(videos.value, [videos.identity, others]) if others else videos


def known(plan: Plan, w: Wildcards) -> dict[str, str]:
    seen = _seen(plan, w.system)
    return {each.id: seen[each.id][1] for each in sources(plan, w).value if each.id in seen}


def indexes(plan: Plan, w: Wildcards) -> list[str]:
    folder = f"{plan.folder}/library/{w.system}/shards"
    return [f"{folder}/{shard}.json" for shard in _shards(plan, w.system)]


def paths(plan: Plan, w: Wildcards) -> Param:
    shards = _shards(plan, w.system).values()
    return digested(sorted((source.id, str(source.path)) for shard in shards for source in shard))


def caption_into_cache(
    task: Task, videos: Sequence[Source], entries: Mapping[str, str], job: "Job"
) -> tuple[str, Outcome]:
    """Returns the store too, within the cache. `entries` is what `known` gives."""
    digests = ContentDigests(DIGESTS)
    store = f"library/{digest([job.stamp['code'], task.identity(digests)])}"
    folder, beside = job.cache / store, task.request.beside
    return store, caption_sources(videos, folder, task.run_unedited, digests, entries, beside)


def save_seen(table: Path, paths: Mapping[str, str], keys: Mapping[str, str]) -> None:
    _SEEN.write(_seen_file(table), {"videos": {id: [paths[id], key] for id, key in keys.items()}})


def _request(plan: Plan, w: Wildcards) -> Request:
    settings = plan.dataset.library
    summary = (settings.style or plan.system(w.system).style) == SUMMARY
    own = settings.model_dump(exclude=set(DescriberOptions.model_fields))
    return Request(**own, summary=summary)


@cache
def _shards(plan: Plan, system: str) -> dict[str, list[Source]]:
    """A video that is out of sight, as on a disk that isn't mounted, keeps its place."""
    listed = plan.catalog.all_sources()
    for id, (path, key) in _seen(plan, system).items() if plan.catalog.unseen else ():
        if id not in plan.catalog.listed and any(
            map(Path(path).is_relative_to, plan.catalog.unseen)
        ):
            listed.append(Source(id, Path(path), f"unseen {key}", verify=False))
    return sharded(listed, [f"all-{index}" for index in range(plan.dataset.shards)])


@cache
def _seen(plan: Plan, system: str) -> dict[str, list[str]]:
    with suppress(VidcapError):  # There has been no table yet.
        return dict(
            _SEEN.read(_seen_file(Path(plan.folder, "library", f"{system}.parquet")))["videos"]
        )
    return {}


def _seen_file(table: Path) -> Path:
    return table.with_name(f".{table.stem}.videos.json")
