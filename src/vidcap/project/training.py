"""What the rules that train a captioner ask."""

from pathlib import Path

from vidcap.config.captioners import (
    CaptionerSettings,
    JointAttentionSettings,
    TopkAttentionSettings,
)
from vidcap.config.features import FeatureSettings
from vidcap.config.rewards import ClaimSettings, PenaltySettings
from vidcap.config.systems import SystemSettings
from vidcap.config.training import DecodingSettings
from vidcap.corpus.clips import Split
from vidcap.errors import VidcapError
from vidcap.project import transfer
from vidcap.project.jobs import network_threads
from vidcap.project.params import Param, without
from vidcap.project.plan import Plan, Wildcards
from vidcap.project.systems import members, reads, system_files, towers
from vidcap.systems.stored import SystemFiles


def system(plan: Plan, w: Wildcards) -> SystemSettings:
    return plan.model(w.model).system


def captioner(plan: Plan, w: Wildcards) -> CaptionerSettings:
    return transfer.captioner_of(plan, w.model, system(plan, w), int(w.seed))


def feature_sets(plan: Plan, w: Wildcards) -> tuple[str, ...]:
    plan.require_training_data()
    return system(plan, w).features if reads(system(plan, w), "features") else ()


def entities(plan: Plan, w: Wildcards, split: Split) -> list[str]:
    scores = "out_of_fold" if system(plan, w).out_of_fold and split == "train" else split
    return [plan.entity_scores_file(w.seed, scores)] if reads(system(plan, w), "entities") else []


def vocabulary(plan: Plan, w: Wildcards) -> list[str]:
    """RL keeps that of its cross-entropy model."""
    return [] if plan.model(w.model).start else [plan.vocabulary_file(system(plan, w).text)]


def start(plan: Plan, w: Wildcards) -> tuple[Param | Path | None, list[str]]:
    """The folder of the model that training starts from, and its weights if a job makes them."""
    model = plan.model(w.model)
    if model.start:
        weights = plan.weights_file(model.start.name, w.seed)
        return Path(weights).parent, [weights]
    if model.system.init_from:
        source = transfer.start(plan, model.name, model.system, int(w.seed))
        return source.folder, source.inputs
    return None, []


def penalty(plan: Plan, w: Wildcards) -> PenaltySettings | None:
    model = plan.model(w.model)
    return model.system.rl.entailment if model.objective == "rl" and model.system.rl else None


def distilled(plan: Plan, w: Wildcards) -> list[str]:
    is_used = (settings := penalty(plan, w)) and settings.classifier == "distilled"
    return [f"{plan.folder}/entailment/weights.safetensors"] if is_used else []


def grounding(plan: Plan, w: Wildcards) -> dict[str, FeatureSettings]:
    rl = system(plan, w).rl
    return plan.grounding(rl and any(each.name == "grounding" for each in rl.reward))


def grounded(plan: Plan, w: Wildcards) -> list[list[str]]:
    return [plan.feature_files(split, grounding(plan, w)) for split in ("train", "val")]


def claims(plan: Plan, w: Wildcards) -> ClaimSettings | None:
    rl = system(plan, w).rl
    is_used = rl and any(each.name == "claims" for each in rl.reward)
    return without(plan.dataset.claims, "in_tables") if is_used else None


def tower(plan: Plan, w: Wildcards) -> list[str]:
    return plan.backbones(towers(plan, system(plan, w)))


def rl_models(plan: Plan, w: Wildcards) -> list[str]:
    """The hub models that RL runs. The distilled classifier asks the NLI model if unsure."""
    nli = plan.nli_model() if penalty(plan, w) else []
    nli += plan.claim_models(claims(plan, w))
    return [*tower(plan, w), *plan.backbones(grounding(plan, w)), *nli]


def gpus(plan: Plan, w: Wildcards) -> int:
    count, device = system(plan, w).gpus, plan.project.config.device
    if count > 1 and device not in ("auto", "cpu", "cuda"):
        raise VidcapError(
            f"{w.model} has `gpus: {count}`, but `device` is {device}, which is only one. "
            "Set `device` to auto or cuda."
        )
    return count


def threads(plan: Plan, w: Wildcards) -> int:
    return network_threads(plan, w, bool(towers(plan, system(plan, w)))) * gpus(plan, w)


def sampler(plan: Plan) -> SystemFiles:
    """The model whose samples the distilled classifier learns from: the first seed of `xe`."""
    first = plan.experiment.seeds("xe")[0]
    alone = tuple(member for (_, seed), member in members(plan, "xe").items() if seed == first)
    changes = {"members": alone, "consensus": None, "decoding": DecodingSettings()}
    return system_files(plan, "xe").model_copy(update=changes)


def sampled_features(plan: Plan, w: Wildcards) -> dict[str, str]:
    return plan.named_features("train", sampler(plan).feature_sets)


def entities_needed(plan: Plan, w: Wildcards) -> dict[str, int]:
    """How many entities each of the table's top-k systems attends to."""
    captioners = {name: each.captioner for name, each in plan.trained(*plan.rows).items()}
    kinds = (TopkAttentionSettings, JointAttentionSettings)
    return {name: each.k for name, each in captioners.items() if isinstance(each, kinds)}
