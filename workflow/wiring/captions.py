"""Inputs and arguments of the jobs that caption a split."""

from vidcap.config.rewards import PenaltySettings
from wiring.ensembles import Voter, member_inputs, members, voters
from wiring.jobs import Wildcards
from wiring.plan import Plan
from wiring.stamps import Arguments, Given
from wiring.training import judge_inputs, nli_settings
from wiring.transfer import borrowed, captioner_of


def script(plan: Plan, w: Wildcards) -> str:
    system = plan.system(w.system)
    if system.source:
        return "caption_with_bundle"
    return "caption_by_consensus" if system.consensus else "caption_split"


def uses_networks(plan: Plan, w: Wildcards) -> bool:
    return bool(plan.system(w.system).source or voters(plan, w.system))


def inputs(plan: Plan, w: Wildcards) -> dict[str, list[str]]:
    system = plan.system(w.system)
    if system.source:
        source = borrowed(plan, w.system)
        features = plan.feature_files(w.split, source.features.values())
        return {"bundle": source.inputs, "features": features}
    files = member_inputs(plan, voters(plan, w.system), w.split)
    if system.consensus:
        files["own_features"] = plan.feature_files(w.split, system.features)
        files |= consensus_inputs(plan, w.system)
    return files


def arguments(plan: Plan, w: Wildcards) -> Arguments:
    system = plan.system(w.system)
    if system.source:
        source = borrowed(plan, w.system)
        return {
            "bundle": source.bundle,
            "features": list(source.features),
            "trusted": source.trusted,
            "captioners": Given(None, source.code),
            "decoding": system.decoding if system.decoding.model_fields_set else None,
        }
    models = voters(plan, w.system)
    return {
        "members": members(plan, models, w.split),
        "captioners": _architectures(plan, models),
        "decoding": system.decoding,
        "nli": nli_settings(plan, consensus_penalty(plan, w.system)),
    }


def consensus_inputs(plan: Plan, system: str) -> dict[str, list[str]]:
    neighbours = f"{plan.folder}/neighbours/{system}.safetensors"
    return {"neighbours": [neighbours], **judge_inputs(plan, consensus_penalty(plan, system))}


def consensus_penalty(plan: Plan, system: str) -> PenaltySettings | None:
    consensus = plan.system(system).consensus
    return consensus.entailment if consensus else None


def sampling_inputs(plan: Plan, w: Wildcards) -> dict[str, list[str]]:
    return member_inputs(plan, _sampler(plan), "train")


def sampling(plan: Plan, w: Wildcards) -> Arguments:
    return {
        "members": members(plan, _sampler(plan), "train"),
        "captioners": _architectures(plan, _sampler(plan)),
        "count": plan.dataset.entailment.distillation.samples_per_video,
    }


def _sampler(plan: Plan) -> list[Voter]:
    """The model whose samples the distilled classifier learns from: the first seed of `xe`."""
    return [voter for voter in voters(plan, "xe") if voter.seed == plan.experiment.seeds("xe")[0]]


def _architectures(plan: Plan, models: list[Voter]) -> Given:
    """Puts the captioners' source into a stamp, since decoding runs it too."""
    first = {voter.system: voter.seed for voter in reversed(models)}
    return Given(None, [captioner_of(plan, s, plan.system(s), first[s]) for s in sorted(first)])
