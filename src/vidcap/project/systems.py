"""The trained models that a system decodes with, and the files that it is made of."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from vidcap.config.features import FeatureSettings, VlmTowerSettings
from vidcap.config.rewards import EntailmentSettings
from vidcap.config.systems import SystemSettings
from vidcap.project.features import backbone_model
from vidcap.project.plan import Plan, Wildcards
from vidcap.project.stamps import only
from vidcap.systems.stored import ConsensusFiles, MemberFiles, SystemFiles


@dataclass(frozen=True)
class Member:
    """One model of a system's ensemble."""

    system: str
    seed: int
    files: MemberFiles


def reads(system: SystemSettings, name: str) -> bool:
    """A model that comes from `init_from` reads features, and only them."""
    if system.init_from or system.captioner is None:
        return name == "features"
    return name in system.captioner.reads


def towers(plan: Plan, system: SystemSettings) -> list[str]:
    """Its feature sets that are a pretrained model's visual tokens."""
    backbones = {name: plan.feature_set(name).backbone for name in system.features}
    return [name for name, each in backbones.items() if isinstance(each, VlmTowerSettings)]


def members(plan: Plan, system: str) -> list[Member]:
    experiment, own_seeds, found = plan.experiment, plan.system(system).seeds, []
    for name in experiment.trained_members(system):
        settings = plan.system(name)
        for seed in sorted(own_seeds or experiment.seeds(name)):
            tagger = Path(plan.folder, "taggers", f"seed{seed}")
            files = MemberFiles(
                label=str(seed) if name == system else f"{name}.{seed}",
                model=Path(plan.weights_file(experiment.model(name).name, seed)).parent,
                features=settings.features if reads(settings, "features") else (),
                tagger=tagger if reads(settings, "entities") else None,
            )
            found.append(Member(name, seed, files))
    return found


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
    files = tuple(member.files for member in members(plan, name))
    return SystemFiles(
        members=files,
        tagger_features=plan.dataset.features if any(each.tagger for each in files) else (),
        decoding=system.decoding,
        consensus=consensus,
    )


def feature_sets(plan: Plan, system: str) -> dict[str, FeatureSettings]:
    """All that a system reads: through its models, their taggers, and its neighbours."""
    return {name: plan.feature_set(name) for name in system_files(plan, system).feature_sets}


def nli_settings(plan: Plan) -> EntailmentSettings:
    return only(plan.dataset.entailment, "model", "revision")


def weights_in(folders: Iterable[Path | None]) -> list[str]:
    return [f"{folder}/weights.safetensors" for folder in folders if folder]


def weights(plan: Plan, w: Wildcards) -> list[str]:
    return weights_in(member.files.model for member in members(plan, w.system))


def taggers(plan: Plan, w: Wildcards) -> list[str]:
    return weights_in(system_files(plan, w.system).taggers)


def neighbours(plan: Plan, w: Wildcards) -> list[str]:
    consensus = system_files(plan, w.system).consensus
    return [str(consensus.neighbours)] if consensus else []


def distilled(plan: Plan, w: Wildcards) -> list[str]:
    consensus = system_files(plan, w.system).consensus
    return weights_in([consensus.classifier]) if consensus else []


def pretrained(plan: Plan, w: Wildcards) -> list[str]:
    """The hub models that the system runs on its features."""
    consensus = system_files(plan, w.system).consensus
    siglip = backbone_model(plan, consensus.features[0]) if consensus and consensus.siglip else []
    return siglip + (plan.nli_model() if consensus and consensus.entailment else [])
