"""Inputs and arguments of the jobs that caption a split."""

from dataclasses import dataclass
from pathlib import Path

from wiring.jobs import Wildcards
from wiring.plan import Plan
from wiring.stamps import Arguments, Given
from wiring.training import reads


@dataclass(frozen=True)
class Voter:
    """One model of a system's ensemble."""

    label: str
    weights: str
    seed: int
    features: tuple[str, ...]
    reads_entities: bool


def voters(plan: Plan, system: str) -> list[Voter]:
    plan.system(system)
    experiment, found = plan.experiment, []
    for member in experiment.trained_members(system):
        settings = plan.system(member)
        features = settings.features if reads(settings, "features") else ()
        for seed in sorted(plan.system(system).seeds or experiment.seeds(member)):
            label = str(seed) if member == system else f"{member}.{seed}"
            weights = plan.weights_file(experiment.model(member).name, seed)
            found.append(Voter(label, weights, seed, features, reads(settings, "entities")))
    return found


def members(plan: Plan, voters: list[Voter], split: str) -> list[dict[str, object]]:
    """The files that each model reads, as `vidcap.search.split.Member` takes them."""
    return [
        {
            "label": voter.label,
            "model": Path(voter.weights).parent,
            "features": plan.feature_files(split, voter.features),
            "entities": plan.entity_scores_file(voter.seed, split)
            if voter.reads_entities
            else None,
        }
        for voter in voters
    ]


def member_inputs(plan: Plan, voters: list[Voter], split: str) -> dict[str, list[str]]:
    sets = sorted({name for voter in voters for name in voter.features})
    seeds = sorted({voter.seed for voter in voters if voter.reads_entities})
    return {
        "weights": [voter.weights for voter in voters],
        "features": plan.feature_files(split, sets),
        "entities": [plan.entity_scores_file(seed, split) for seed in seeds],
    }


def architectures(plan: Plan, system: str) -> Given:
    """Puts the captioners' source into a stamp: decoding runs it too."""
    trained = plan.experiment.trained_members(system)
    return Given(None, [plan.system(member).captioner for member in trained])


def script(plan: Plan, w: Wildcards) -> str:
    return "caption_split"


def inputs(plan: Plan, w: Wildcards) -> dict[str, list[str]]:
    return member_inputs(plan, voters(plan, w.system), w.split)


def arguments(plan: Plan, w: Wildcards) -> Arguments:
    return {
        "members": members(plan, voters(plan, w.system), w.split),
        "captioners": architectures(plan, w.system),
        "decoding": plan.system(w.system).decoding,
    }


def sampler(plan: Plan) -> list[Voter]:
    """The model whose samples the distilled classifier learns from: the first seed of `xe`."""
    return [voter for voter in voters(plan, "xe") if voter.seed == plan.experiment.seeds("xe")[0]]


def sampling(plan: Plan, w: Wildcards) -> Arguments:
    return {
        "members": members(plan, sampler(plan), "train"),
        "captioners": architectures(plan, "xe"),
        "count": plan.dataset.entailment.distillation.samples_per_video,
    }
