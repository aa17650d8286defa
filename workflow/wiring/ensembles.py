"""The trained models that a system decodes with, and the files that each of them reads."""

from dataclasses import dataclass
from pathlib import Path

from vidcap.config.features import FeatureSettings
from vidcap.config.systems import SystemSettings
from wiring.plan import Plan


@dataclass(frozen=True)
class Voter:
    """One model of a system's ensemble."""

    label: str
    system: str
    weights: str
    seed: int
    features: tuple[str, ...]
    reads_entities: bool


def reads(system: SystemSettings, name: str) -> bool:
    """A model that comes from `init_from` reads features, and only them."""
    if system.init_from or system.captioner is None:
        return name == "features"
    return name in system.captioner.reads


def voters(plan: Plan, system: str) -> list[Voter]:
    experiment, own_seeds, found = plan.experiment, plan.system(system).seeds, []
    for member in experiment.trained_members(system):
        settings = plan.system(member)
        features = settings.features if reads(settings, "features") else ()
        for seed in sorted(own_seeds or experiment.seeds(member)):
            label = str(seed) if member == system else f"{member}.{seed}"
            weights = plan.weights_file(experiment.model(member).name, seed)
            found.append(Voter(label, member, weights, seed, features, reads(settings, "entities")))
    return found


def feature_sets(plan: Plan, system: str) -> dict[str, FeatureSettings]:
    """All that a system reads: through its models, their taggers, and its neighbours."""
    settings, models = plan.system(system), voters(plan, system)
    names = [name for voter in models for name in voter.features]
    if any(voter.reads_entities for voter in models):
        names += plan.dataset.features
    if settings.consensus:
        names += settings.features
    return {name: plan.feature_set(name) for name in names}


def members(plan: Plan, voters: list[Voter], split: str) -> list[dict[str, object]]:
    """As `vidcap.search.split.Member` takes them."""
    return [
        {
            "label": each.label,
            "model": Path(each.weights).parent,
            "features": plan.feature_files(split, each.features),
            "entities": plan.entity_scores_file(each.seed, split) if each.reads_entities else None,
        }
        for each in voters
    ]


def member_inputs(plan: Plan, voters: list[Voter], split: str) -> dict[str, list[str]]:
    sets = sorted({name for voter in voters for name in voter.features})
    seeds = sorted({voter.seed for voter in voters if voter.reads_entities})
    return {
        "weights": [voter.weights for voter in voters],
        "features": plan.feature_files(split, sets),
        "entities": [plan.entity_scores_file(seed, split) for seed in seeds],
    }
