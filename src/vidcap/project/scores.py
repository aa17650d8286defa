"""What the rules that score captions and make the tables ask."""

from vidcap.config.consistency import other_system
from vidcap.config.features import FeatureSettings
from vidcap.config.rewards import ClaimSettings, EntailmentSettings
from vidcap.config.sweeps import Point
from vidcap.corpus.clips import Split
from vidcap.errors import VidcapError
from vidcap.project.plan import Plan, Wildcards
from vidcap.project.systems import nli_settings, tagger_seeds


def scored_splits(plan: Plan) -> list[Split]:
    return plan.splits("val", "test")


def score_files(plan: Plan, selection: str = "") -> dict[str, str]:
    splits = (split for split in scored_splits(plan) if rows(plan, selection, split))
    return {split: f"{plan.folder}/scores/{selection}{split}.json" for split in splits}


def parts(plan: Plan, part: str) -> list[tuple[Plan, str]]:
    """The splits that are scored as one: for cross-validation, what each fold holds out."""
    if part in ("cv", "ablation"):
        folds = range(plan.dataset.folds)
        return [(plan.other(f"{plan.name}/fold{index}"), "test") for index in folds]
    if part not in scored_splits(plan):
        raise VidcapError(f"The dataset {plan.name} has no captioned {part} clips to score.")
    return [(plan, part)]


def rows(plan: Plan, selection: str, part: str) -> list[str]:
    ablation = plan.dataset.ablation if part == "ablation" else None
    names = (selection.rstrip("/"),) if selection else ablation or plan.dataset.systems

    def has_captions(owner: Plan, system: str) -> bool:
        return all(each.rows_of(split, [system]) for each, split in parts(owner, part))

    return [row for row in plan.experiment.rows(names) if has_captions(*_owner(plan, row))]


def captions(plan: Plan, w: Wildcards, kind: str = "") -> dict[str, list[str]]:
    owners = {row: _owner(plan, row) for row in rows(plan, w.selection, w.part)}
    return {
        row: [each.captions_file(system, split, kind) for each, split in parts(owner, w.part)]
        for row, (owner, system) in owners.items()
    }


def seed_captions(plan: Plan, w: Wildcards) -> dict[str, list[str]]:
    found = captions(plan, w, ".seeds")
    return {row: [] for row in found} if w.part == "ablation" else found


def grounding(plan: Plan, w: Wildcards) -> dict[str, FeatureSettings]:
    return plan.grounding(plan.dataset.grounding.in_tables)


def grounded(plan: Plan, w: Wildcards) -> list[list[str]]:
    return [each.feature_files(split, grounding(plan, w)) for each, split in parts(plan, w.part)]


def claims(plan: Plan, w: Wildcards) -> ClaimSettings | None:
    return plan.dataset.claims if plan.dataset.claims.in_tables else None


def scoring_models(plan: Plan, w: Wildcards) -> list[str]:
    judges = plan.nli_model() + plan.claim_models(claims(plan, w))
    return judges + plan.backbones(grounding(plan, w))


def reported_entailment(plan: Plan) -> EntailmentSettings:
    return nli_settings(plan, "penalty", "beta")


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


def tagger_scores(plan: Plan, w: Wildcards) -> dict[str, dict[int, str]]:
    seeds = tagger_seeds(plan) or plan.dataset.seeds
    return {
        split: {seed: plan.entity_scores_file(seed, split) for seed in seeds}
        for split in scored_splits(plan)
    }


def sweep_points(plan: Plan, w: Wildcards) -> list[tuple[str, Point]]:
    if w.system not in plan.experiment.sweeps:
        raise VidcapError(f"systems.{w.system} has no `sweep`. Give it one, or name another.")
    return list(plan.experiment.sweeps[w.system].items())


def ablation_folds(plan: Plan, w: Wildcards) -> dict[str, list[tuple[str, str]]]:
    """For each row, each fold's training clips and the clips that it held out."""
    return {
        row: [
            (fold.clips_file("train"), fold.clips_file(split))
            for fold, split in parts(_owner(plan, row)[0], "ablation")
        ]
        for row in rows(plan, "", "ablation")
    }


def _owner(plan: Plan, row: str) -> tuple[Plan, str]:
    """A row of an ablation may be a system of another dataset that has the same clips."""
    other = other_system(row, plan.project.config.datasets)
    return (plan.other(other[0]), other[1]) if other else (plan, row)
