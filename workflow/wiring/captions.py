"""Inputs and arguments of the jobs that caption a split."""

from collections.abc import Mapping

from vidcap.systems.stored import SystemFiles
from wiring.ensembles import Voter, system_files, system_inputs, voters
from wiring.jobs import Wildcards
from wiring.plan import Plan
from wiring.stamps import Arguments, Given
from wiring.transfer import borrowed, captioner_of


def uses_networks(plan: Plan, w: Wildcards) -> bool:
    return bool(plan.system(w.system).source or voters(plan, w.system))


def inputs(plan: Plan, w: Wildcards) -> dict[str, list[str]]:
    if plan.system(w.system).source:
        source = borrowed(plan, w.system)
        features = plan.feature_files(w.split, source.features.values())
        return {"bundle": source.inputs, "features": features}
    return _inputs(plan, system_files(plan, w.system), w.split)


def arguments(plan: Plan, w: Wildcards) -> Arguments:
    system = plan.system(w.system)
    if system.source:
        source = borrowed(plan, w.system)
        return {
            "bundle": source.bundle,
            "features": _features(plan, source.features, w.split),
            "trusted": source.trusted,
            "captioners": Given(None, source.code),
            "decoding": system.decoding if system.decoding.model_fields_set else None,
        }
    return _arguments(plan, system_files(plan, w.system), voters(plan, w.system), w.split)


def sampling_inputs(plan: Plan, w: Wildcards) -> dict[str, list[str]]:
    return _inputs(plan, system_files(plan, "xe", _sampler(plan)), "train")


def sampling(plan: Plan, w: Wildcards) -> Arguments:
    return {
        **_arguments(plan, system_files(plan, "xe", _sampler(plan)), _sampler(plan), "train"),
        "count": plan.dataset.entailment.distillation.samples_per_video,
    }


def _inputs(plan: Plan, system: SystemFiles, split: str) -> dict[str, list[str]]:
    features = plan.feature_files(split, system.feature_sets)
    return system_inputs(plan, system) | {"features": features}


def _arguments(plan: Plan, system: SystemFiles, models: list[Voter], split: str) -> Arguments:
    features = _features(plan, {name: name for name in system.feature_sets}, split)
    return {"system": system, "features": features, "captioners": _architectures(plan, models)}


def _features(plan: Plan, ours: Mapping[str, str], split: str) -> dict[str, str]:
    return dict(zip(ours, plan.feature_files(split, ours.values()), strict=True))


def _sampler(plan: Plan) -> list[Voter]:
    """The model whose samples the distilled classifier learns from: the first seed of `xe`."""
    return [voter for voter in voters(plan, "xe") if voter.seed == plan.experiment.seeds("xe")[0]]


def _architectures(plan: Plan, models: list[Voter]) -> Given:
    """Puts the captioners' source into a stamp, since decoding runs it too."""
    first = {voter.system: voter.seed for voter in reversed(models)}
    return Given(None, [captioner_of(plan, s, plan.system(s), first[s]) for s in sorted(first)])
