"""The trained models that a system decodes with, and the files that each of them reads."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from vidcap.config.features import FeatureSettings
from vidcap.config.systems import SystemSettings
from vidcap.config.training import DecodingSettings
from vidcap.systems.stored import ConsensusFiles, MemberFiles, SystemFiles
from wiring.plan import Plan
from wiring.stamps import only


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


def system_files(plan: Plan, name: str, models: list[Voter] | None = None) -> SystemFiles:
    """The system as it is stored; or, given some `models`, just their ensemble."""
    system, folder, consensus = plan.system(name), Path(plan.folder), None
    if system.consensus and models is None:
        penalty = system.consensus.entailment
        distilled = penalty and penalty.classifier == "distilled"
        consensus = ConsensusFiles(
            neighbours=folder / "neighbours" / f"{name}.safetensors",
            features=system.features,
            entailment=only(plan.dataset.entailment, "model", "revision") if penalty else None,
            classifier=folder / "entailment" if distilled else None,
        )
    members = [
        MemberFiles(
            label=each.label,
            model=Path(each.weights).parent,
            features=each.features,
            tagger=folder / "taggers" / f"seed{each.seed}" if each.reads_entities else None,
        )
        for each in models or voters(plan, name)
    ]
    return SystemFiles(
        members=tuple(members),
        tagger_features=plan.dataset.features if any(each.tagger for each in members) else (),
        decoding=DecodingSettings() if models else system.decoding,
        consensus=consensus,
    )


def system_inputs(plan: Plan, system: SystemFiles) -> dict[str, list[str]]:
    consensus = system.consensus

    def weights(folders: Iterable[Path | None]) -> list[str]:
        return [f"{folder}/weights.safetensors" for folder in folders if folder]

    return {
        "weights": weights(member.model for member in system.members),
        "taggers": weights(system.taggers),
        "neighbours": [str(consensus.neighbours)] if consensus else [],
        "distilled": weights([consensus.classifier]) if consensus else [],
        "pretrained": plan.nli_model() if consensus and consensus.entailment else [],
    }


def feature_sets(plan: Plan, system: str) -> dict[str, FeatureSettings]:
    """All that a system reads: through its models, their taggers, and its neighbours."""
    return {name: plan.feature_set(name) for name in system_files(plan, system).feature_sets}
