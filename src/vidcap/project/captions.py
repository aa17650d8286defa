"""Inputs and arguments of the jobs that caption a split with a system, or pack it as a bundle."""

from collections.abc import Mapping

from vidcap.config.experiment import Experiment
from vidcap.config.training import DecodingSettings
from vidcap.errors import VidcapError
from vidcap.project import grounding, systems
from vidcap.project.features import backbone_model
from vidcap.project.jobs import network_threads
from vidcap.project.plan import Plan, Wildcards
from vidcap.project.stamps import Argument, Arguments, added, digested, in_order, only, untracked
from vidcap.project.systems import Member, feature_sets, members, system_files
from vidcap.project.transfer import borrowed, captioner_of
from vidcap.systems.stored import SystemFiles


def indexing(plan: Plan, w: Wildcards) -> Arguments:
    system = plan.system(w.system)
    return {"consensus": system.consensus, **in_order(system.neighbour_features)}


def uses_networks(plan: Plan, w: Wildcards) -> bool:
    return bool(plan.system(w.system).source or members(plan, w.system))


def threads(plan: Plan, w: Wildcards) -> int:
    trained = map(plan.system, plan.experiment.trained_members(w.system))
    return network_threads(plan, w, any(systems.towers(plan, each) for each in trained))


def features(plan: Plan, w: Wildcards) -> list[str]:
    return list(_features(plan, w).values())


def source_bundle(plan: Plan, w: Wildcards) -> list[str]:
    return borrowed(plan, w.system).inputs if plan.system(w.system).source else []


def captioning(plan: Plan, w: Wildcards) -> Arguments:
    system = plan.system(w.system)
    if system.source:
        source = borrowed(plan, w.system)
        return {
            "bundle": source.bundle,
            "features": untracked(_features(plan, w)),
            "trusted": source.trusted,
            "captioners": Argument(None, source.code),
            "decoding": system.decoding if system.decoding.model_fields_set else None,
        }
    return {
        **_system(system_files(plan, w.system)),
        "features": untracked(_features(plan, w)),
        "captioners": _architectures(plan, members(plan, w.system)),
    }


def outside_systems(experiment: Experiment) -> list[str]:
    return [name for name, system in experiment.systems.items() if system.predictions]


def importing(plan: Plan, w: Wildcards) -> Arguments:
    if not (given := plan.given(w.system, w.split)):
        raise VidcapError(
            f"systems.{w.system}.predictions has no {w.split} clips of {plan.name}. Add a file "
            "that has."
        )
    return {"captions": digested(given)}


def sampler(plan: Plan) -> SystemFiles:
    """The model whose samples the distilled classifier learns from: the first seed of `xe`."""
    alone = {"members": tuple(each.files for each in _first_seed(plan)), "consensus": None}
    return system_files(plan, "xe").model_copy(update=alone | {"decoding": DecodingSettings()})


def sampling(plan: Plan, w: Wildcards) -> Arguments:
    names = sampler(plan).feature_sets
    return {
        "system": untracked(sampler(plan)),
        "features": untracked(_files(plan, dict(zip(names, names, strict=True)), "train")),
        "captioners": _architectures(plan, _first_seed(plan)),
        "count": plan.dataset.entailment.distillation.samples_per_video,
    }


def calibrating(plan: Plan, w: Wildcards) -> Arguments:
    return {
        "system": system_files(plan, w.system),
        "features": untracked(calibration_features(plan, w)),
        "captioners": _architectures(plan, members(plan, w.system)),
        "grounding": grounding.in_confidence(plan, w.system),
        "entailment": only(plan.dataset.entailment, "model", "revision", "beta"),
    }


def calibration_features(plan: Plan, w: Wildcards) -> dict[str, str]:
    sets = feature_sets(plan, w.system) | grounding.in_confidence(plan, w.system)
    return _files(plan, {name: name for name in sets}, "val")


def calibration_models(plan: Plan, w: Wildcards) -> list[str]:
    return list(dict.fromkeys([*bundled_models(plan, w), *plan.nli_model()]))


def calibration(plan: Plan, w: Wildcards) -> list[str]:
    """There is none without references to calibrate against."""
    return [f"{plan.folder}/calibrations/{w.system}.calibration.json" for _ in plan.splits("val")]


def bundled_models(plan: Plan, w: Wildcards) -> list[str]:
    if plan.system(w.system).predictions:
        raise VidcapError(f"{w.system} is only a file of captions, so it has no bundle.")
    if source := plan.system(w.system).source:
        raise VidcapError(f"{w.system} trains nothing here. Use the bundle of {source}.")
    sets = feature_sets(plan, w.system) | grounding.in_confidence(plan, w.system)
    pins = [pin for name in sets for pin in backbone_model(plan, name)]
    return list(dict.fromkeys([*pins, *systems.pretrained(plan, w)]))


def bundling(plan: Plan, w: Wildcards) -> Arguments:
    return {
        **_system(system_files(plan, w.system)),
        "features": feature_sets(plan, w.system),
        "grounding": added(grounding.in_confidence(plan, w.system)),
    }


def _system(files: SystemFiles) -> Arguments:
    """Release 0.1.0 tracked just these two of a system's settings; its inputs implied the rest."""
    nli = files.consensus and files.consensus.entailment
    return {"system": added(files), "decoding": files.decoding, "nli": nli}


def _features(plan: Plan, w: Wildcards) -> dict[str, str]:
    if plan.system(w.system).source:
        return _files(plan, borrowed(plan, w.system).features, w.split)
    return _files(plan, {name: name for name in system_files(plan, w.system).feature_sets}, w.split)


def _files(plan: Plan, ours: Mapping[str, str], split: str) -> dict[str, str]:
    return dict(zip(ours, plan.feature_files(split, ours.values()), strict=True))


def _first_seed(plan: Plan) -> list[Member]:
    return [each for each in members(plan, "xe") if each.seed == plan.experiment.seeds("xe")[0]]


def _architectures(plan: Plan, models: list[Member]) -> Argument:
    """Puts the captioners' source into a stamp, since decoding runs it too."""
    first = {member.system: member.seed for member in reversed(models)}
    return Argument(None, [captioner_of(plan, s, plan.system(s), first[s]) for s in sorted(first)])
