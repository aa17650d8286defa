"""What the rules that store a dataset's clips, and report on them, ask."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from vidcap.config.captioners import PRETRAINED
from vidcap.corpus.clips import SPLITS, Clip, Split, clip_rows, load_clips
from vidcap.errors import VidcapError
from vidcap.features.copies import Copy
from vidcap.project.features import shard_indexes
from vidcap.project.params import Param, by_content, digested, plain
from vidcap.project.plan import Plan, Wildcards


def clips(plan: Plan, w: Wildcards) -> Param:
    """Captions that have only been reordered keep their stored order, and so their models."""
    listed, output = plan.catalog.corpus.split(w.split), plan.clips_file(w.split)
    rows, entry = digested(clip_rows(listed)), plan.project.ledger.get(output)
    if entry and entry["stamp"]["settings"]["clips"] != rows.identity:
        with suppress(VidcapError):
            stored = load_clips(Path(output))
            if list(map(_unordered, stored)) == list(map(_unordered, listed)):
                return digested(clip_rows(stored))
    return rows


def taught_captions(plan: Plan, w: Wildcards) -> list[str]:
    file = f"{plan.folder}/taught/{plan.dataset.teacher}/{w.split}.json"
    return [file] if w.split in plan.catalog.taught.values() else []


def taught_sources(plan: Plan, w: Wildcards) -> Param:
    return by_content([s for s in plan.catalog.sources(w.split) if s.id in plan.catalog.taught])


def val_teacher(plan: Plan, w: Wildcards) -> str | None:
    """The model whose captions stand in for people's in val, if one's do."""
    is_taught = "val" in plan.catalog.taught.values()
    return plan.system(str(plan.dataset.teacher)).describer if is_taught else None


def splits(plan: Plan) -> list[Split]:
    return plan.splits(*SPLITS, captioned=False)


def warnings(plan: Plan, w: Wildcards) -> tuple[str, ...]:
    """With the first split, so that they show once."""
    return plan.catalog.corpus.warnings if w.split in splits(plan)[:1] else ()


def all_shards(plan: Plan, w: Wildcards) -> list[list[str]]:
    sets = plan.experiment.feature_sets(plan.rows)
    return [shard_indexes(plan, name, split) for name in sets for split in splits(plan)]


def compared_features(plan: Plan, w: Wildcards) -> list[str]:
    """Near-copies of training videos are found by a set that the table needs anyway."""
    is_trained = any(
        each.reads_features and not each.source for each in map(plan.system, plan.rows)
    )
    compared = plan.splits("train", "val", "test") if is_trained and plan.splits("train") else []
    sets = plan.experiment.feature_sets(plan.rows)[:1]
    return [file for split in compared for file in plan.feature_files(split, sets)]


def same_files(plan: Plan, w: Wildcards) -> Param | None:
    rows = [Copy(other.id, other.split, copy.id, None) for copy, other in plan.catalog.copies]
    return digested(plain(rows)) if rows else None


def vocabularies(plan: Plan, w: Wildcards) -> dict[str, tuple[str, int]]:
    """Each vocabulary and caption length in use, under the names of the systems that use it."""
    users: dict[tuple[str, int], list[str]] = {}
    for name, system in plan.trained(*plan.rows).items():
        if system.captioner and system.captioner.name not in PRETRAINED and not system.init_from:
            key = (plan.vocabulary_file(system.text), system.captioner.max_length)
            users.setdefault(key, []).append(name)
    return {", ".join(names): key for key, names in users.items()}


def _unordered(clip: Clip) -> Clip:
    return replace(clip, captions=tuple(sorted(clip.captions)))
