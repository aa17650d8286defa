"""Inputs and arguments of the jobs that score captions and make the tables."""

import shutil

from vidcap.config.captioners import PRETRAINED
from vidcap.config.consistency import other_system
from vidcap.config.rewards import EntailmentSettings
from vidcap.corpus.clips import SPLITS, Split
from vidcap.errors import VidcapError
from vidcap.files.digests import digest
from vidcap.project import grounding
from vidcap.project.features import backbone_model, shard_indexes
from vidcap.project.plan import Plan, Wildcards
from vidcap.project.stamps import Arguments, added, digested, only, untracked
from vidcap.project.systems import members


def scored_splits(plan: Plan) -> list[Split]:
    return plan.splits("val", "test")


def score_files(plan: Plan, selection: str = "") -> dict[str, str]:
    splits = (split for split in scored_splits(plan) if _rows(plan, selection, split))
    return {split: f"{plan.folder}/scores/{selection}{split}.json" for split in splits}


def scored_clips(plan: Plan, w: Wildcards) -> list[str]:
    return [part.clips_file(split) for part, split in _parts(plan, w.part)]


def scored_captions(plan: Plan, w: Wildcards, kind: str) -> list[str]:
    return [file for files in scoring(plan, w)[kind].values() for file in files]


def grounded(plan: Plan, w: Wildcards) -> list[str]:
    sets = grounding.in_tables(plan)
    return [
        file for part, split in _parts(plan, w.part) for file in part.feature_files(split, sets)
    ]


def scoring_models(plan: Plan, w: Wildcards) -> list[str]:
    return [*plan.nli_model(), *grounding.text_tower(plan, grounding.in_tables(plan))]


def scoring(plan: Plan, w: Wildcards) -> Arguments:
    rows = _rows(plan, w.selection, w.part)
    return {
        "rows": rows,
        "captions": {row: _captions(plan, w.part, row) for row in rows},
        "seeds": {row: _seed_captions(plan, w.part, row) for row in rows},
        "entailment": reported_entailment(plan),
        "grounding": grounding.in_tables(plan),
        "java": shutil.which("java") is not None,  # Installing it fills in METEOR.
    }


def reported_entailment(plan: Plan) -> EntailmentSettings:
    return only(plan.dataset.entailment, "model", "revision", "penalty", "beta")


def beside_the_table(plan: Plan, w: Wildcards) -> list[str]:
    """What a user who asks for the table also gets."""
    files = [f"{plan.folder}/data_report.tsv"]
    if "val" in score_files(plan):
        files.append(f"results/tables/{plan.name}.val.tsv")
    if tagger_seeds(plan):
        files.append(f"results/tables/{plan.name}.tagger.tsv")
    for split in plan.splits("test", "unlabelled", captioned=False):
        if split not in scored_splits(plan):
            files += [plan.captions_file(row, split, ".challenge") for row in plan.rows_of(split)]
    return files


def tagger_seeds(plan: Plan) -> list[int]:
    return sorted({m.seed for row in plan.rows for m in members(plan, row) if m.files.tagger})


def tagger_scores(plan: Plan) -> dict[str, dict[int, str]]:
    seeds = tagger_seeds(plan) or plan.dataset.seeds
    return {
        split: {seed: plan.entity_scores_file(seed, split) for seed in seeds}
        for split in scored_splits(plan)
    }


def all_clips(plan: Plan, w: Wildcards) -> list[str]:
    return [plan.clips_file(split) for split in plan.splits(*SPLITS, captioned=False)]


def all_shards(plan: Plan, w: Wildcards) -> list[str]:
    splits, sets = plan.splits(*SPLITS, captioned=False), plan.experiment.feature_sets(plan.rows)
    return [file for name in sets for split in splits for file in shard_indexes(plan, name, split)]


def vocabulary_files(plan: Plan, w: Wildcards) -> list[str]:
    return sorted({file for file, _ in _vocabularies(plan).values()})


def compared_features(plan: Plan, w: Wildcards | None = None) -> list[str]:
    """The set by which near-copies are found: one that the table needs anyway."""
    sets, splits = plan.experiment.feature_sets(plan.rows)[:1], _compared_splits(plan)
    return [file for split in splits for file in plan.feature_files(split, sets)]


def content_keys(plan: Plan, w: Wildcards) -> Arguments:
    splits = [] if plan.catalog.files is None else _compared_splits(plan)
    keys = {split: {s.id: s.key for s in plan.catalog.sources(split)} for split in splits}
    return {"keys": digested(keys)}


def data_report(plan: Plan, w: Wildcards) -> Arguments:
    catalog = plan.catalog
    listed = {clip.id: clip.split for clip in (*catalog.corpus.clips, *catalog.missing)}
    files = catalog.files or {}
    return {
        "splits": digested(listed),
        "files": digested(files, sorted(files)),
        "missing": digested({clip.id: clip.video for clip in catalog.missing}),
        "warnings": digested(catalog.corpus.warnings, len(catalog.corpus.warnings)),
        "warned": added(digest(catalog.corpus.warnings)),
        "compared": untracked(compared_features(plan)),
        "bad_rows": digested(rows) if (rows := catalog.corpus.bad_rows) else None,
        "vocabularies": _vocabularies(plan),
        "max_bad_videos": plan.dataset.max_bad_videos,
    }


def sweep_points(plan: Plan, w: Wildcards) -> Arguments:
    if w.system not in plan.experiment.sweeps:
        raise VidcapError(f"systems.{w.system} has no `sweep`. See docs/research.md.")
    return {"points": list(plan.experiment.sweeps[w.system].items())}


def downloads(plan: Plan, w: Wildcards) -> list[str]:
    sets = {*plan.dataset.features, *plan.experiment.feature_sets(plan.rows)}
    files = [
        *plan.nli_model(),
        *(pin for name in sorted(sets) for pin in backbone_model(plan, name)),
    ]
    return files + (stanza_models(plan, w) if tagger_seeds(plan) else [])


def stanza_models(plan: Plan, w: Wildcards) -> list[str]:
    entities = plan.dataset.entities
    return ["resources/stanza"] if entities.miner == "stanza" and not entities.stanza_folder else []


def ablation_folds(plan: Plan) -> dict[str, list[list[str]]]:
    """For each row, each fold's training clips and the clips that it held out."""
    return {
        row: [
            [fold.clips_file("train"), fold.clips_file(split)]
            for fold, split in _parts(_owner(plan, row)[0], "ablation")
        ]
        for row in _rows(plan, "", "ablation")
    }


def ablation_clips(plan: Plan, w: Wildcards) -> list[str]:
    return sorted({file for row in ablation_folds(plan).values() for fold in row for file in fold})


def _compared_splits(plan: Plan) -> list[Split]:
    """None where nothing is trained."""
    systems = map(plan.system, plan.rows)
    is_trained = any(not (each.source or each.predictions) for each in systems) and plan.splits(
        "train"
    )
    return ["train", *scored_splits(plan)] if is_trained else []


def _rows(plan: Plan, selection: str, part: str) -> list[str]:
    ablation = plan.dataset.ablation if part == "ablation" else None
    names = (selection.rstrip("/"),) if selection else ablation or plan.dataset.systems

    def has_captions(owner: Plan, system: str) -> bool:
        return all(each.rows_of(split, [system]) for each, split in _parts(owner, part))

    return [row for row in plan.experiment.rows(names) if has_captions(*_owner(plan, row))]


def _owner(plan: Plan, row: str) -> tuple[Plan, str]:
    """A row of an ablation may be a system of another dataset that has the same clips."""
    other = other_system(row, plan.project.config.datasets)
    return (plan.other(other[0]), other[1]) if other else (plan, row)


def _parts(plan: Plan, part: str) -> list[tuple[Plan, str]]:
    """The splits that are scored as one: for cross-validation, what each fold holds out."""
    if part in ("cv", "ablation"):
        folds = range(plan.dataset.folds)
        return [(plan.other(f"{plan.name}/fold{index}"), "test") for index in folds]
    if part not in scored_splits(plan):
        raise VidcapError(f"The dataset {plan.name} has no captioned {part} clips to score.")
    return [(plan, part)]


def _captions(plan: Plan, part: str, row: str, kind: str = "") -> list[str]:
    owner, system = _owner(plan, row)
    return [each.captions_file(system, split, kind) for each, split in _parts(owner, part)]


def _seed_captions(plan: Plan, part: str, row: str) -> list[str]:
    return [] if part == "ablation" else _captions(plan, part, row, ".seeds")


def _vocabularies(plan: Plan) -> dict[str, tuple[str, int]]:
    """Each vocabulary and caption length in use, under the names of the systems that use it."""
    users: dict[tuple[str, int], list[str]] = {}
    trained = [name for row in plan.rows for name in plan.experiment.trained_members(row)]
    for name in dict.fromkeys(trained):
        system = plan.system(name)
        if system.captioner and system.captioner.name not in PRETRAINED and not system.init_from:
            key = (plan.vocabulary_file(system.text), system.captioner.max_length)
            users.setdefault(key, []).append(name)
    return {", ".join(names): key for key, names in users.items()}
