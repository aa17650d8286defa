"""The trained models that a system decodes with, and the files that it is made of."""

from pathlib import Path

from vidcap.config.features import FeatureSettings, VlmTowerSettings
from vidcap.config.rewards import EntailmentSettings
from vidcap.config.systems import SystemSettings
from vidcap.project.params import only
from vidcap.project.plan import Plan
from vidcap.systems.stored import ConsensusFiles, MemberFiles, SystemFiles


def reads(system: SystemSettings, name: str) -> bool:
    """A model that comes from `init_from` reads features, and only them."""
    if system.init_from or system.captioner is None:
        return name == "features"
    return name in system.captioner.reads


def towers(plan: Plan, *systems: SystemSettings) -> list[str]:
    """Their feature sets that are a pretrained model's visual tokens."""
    names = [name for system in systems for name in system.features]
    return [each for each in names if isinstance(plan.feature_set(each).backbone, VlmTowerSettings)]


def members(plan: Plan, system: str) -> dict[tuple[str, int], MemberFiles]:
    """The models of a system's ensemble, by the system that trains each, and its seed."""
    own_seeds, experiment = plan.system(system).seeds, plan.experiment
    return {
        (name, seed): MemberFiles(
            label=str(seed) if name == system else f"{name}.{seed}",
            model=Path(plan.weights_file(experiment.model(name).name, seed)).parent,
            features=each.features if reads(each, "features") else (),
            tagger=Path(plan.folder, "taggers", f"seed{seed}") if reads(each, "entities") else None,
        )
        for name, each in plan.trained(system).items()
        for seed in sorted(own_seeds or experiment.seeds(name))
    }


def system_files(plan: Plan, name: str) -> SystemFiles:
    system, consensus = plan.system(name), None
    if system.consensus and not system.source:
        penalty = system.consensus.entailment
        distilled = penalty and penalty.classifier == "distilled"
        compared = plan.feature_set(system.neighbour_features[0])
        consensus = ConsensusFiles(
            neighbours=Path(plan.folder, "neighbours", f"{name}.safetensors"),
            features=system.neighbour_features,
            entailment=nli_settings(plan) if penalty else None,
            classifier=Path(plan.folder, "entailment") if distilled else None,
            siglip=compared.backbone if system.consensus.grounding else None,
        )
    files = tuple(members(plan, name).values())
    return SystemFiles(
        members=files,
        tagger_features=plan.dataset.features if any(each.tagger for each in files) else (),
        decoding=system.decoding,
        consensus=consensus,
    )


def feature_sets(plan: Plan, system: str) -> dict[str, FeatureSettings]:
    """All that a system reads: through its models, their taggers, and its neighbours."""
    return {name: plan.feature_set(name) for name in system_files(plan, system).feature_sets}


def tagger_seeds(plan: Plan) -> list[int]:
    found = (each for row in plan.rows for each in members(plan, row).items())
    return sorted({seed for (_, seed), member in found if member.tagger})


def nli_settings(plan: Plan, *more: str) -> EntailmentSettings:
    return only(plan.dataset.entailment, "model", "revision", *more)


def weights_in(*folders: Path | None) -> list[str]:
    return [f"{folder}/weights.safetensors" for folder in folders if folder]


def judges_claims(plan: Plan) -> bool:
    """Whether the table does, or the reward of one of its rows."""
    stages = [each.rl for each in plan.trained(*plan.rows).values() if each.rl]
    is_reward = any(reward.name == "claims" for rl in stages for reward in rl.reward)
    return is_reward or plan.dataset.claims.in_tables
