"""Inputs and arguments of the jobs that train a captioner."""

from pathlib import Path

from vidcap.config.captioners import JointAttentionSettings, TopkAttentionSettings
from vidcap.config.experiment import Experiment
from vidcap.config.rewards import PenaltySettings
from vidcap.corpus.clips import Split
from vidcap.errors import VidcapError
from vidcap.project import grounding, transfer
from vidcap.project.features import backbone_model
from vidcap.project.jobs import network_threads
from vidcap.project.plan import Plan, Wildcards
from vidcap.project.stamps import Arguments, in_order
from vidcap.project.systems import nli_settings, reads, towers


def rl_models(experiment: Experiment) -> list[str]:
    return [name for name, system in experiment.systems.items() if system.rl]


def features(plan: Plan, w: Wildcards, split: Split) -> list[str]:
    plan.require_training_data()
    system = plan.model(w.model).system
    return plan.feature_files(split, system.features) if reads(system, "features") else []


def entities(plan: Plan, w: Wildcards, split: Split) -> list[str]:
    system = plan.model(w.model).system
    scores = "out_of_fold" if system.out_of_fold and split == "train" else split
    return [plan.entity_scores_file(w.seed, scores)] if reads(system, "entities") else []


def vocabulary(plan: Plan, w: Wildcards) -> list[str]:
    """RL keeps that of its cross-entropy model."""
    model = plan.model(w.model)
    return [] if model.start else [plan.vocabulary_file(model.system.text)]


def start(plan: Plan, w: Wildcards) -> list[str]:
    """The weights that training starts from, if a job makes them."""
    model = plan.model(w.model)
    if model.start:
        return [plan.weights_file(model.start.name, w.seed)]
    if model.system.init_from:
        return transfer.start(plan, model.name, model.system, int(w.seed)).inputs
    return []


def pretrained(plan: Plan, w: Wildcards) -> list[str]:
    """The hub models that training runs. The distilled classifier asks the NLI model if unsure."""
    sets = [*towers(plan, plan.model(w.model).system), *grounding.in_reward(plan, w)]
    pins = [pin for name in sets for pin in backbone_model(plan, name)]
    return pins + (plan.nli_model() if _penalty(plan, w) else [])


def grounded(plan: Plan, w: Wildcards) -> list[str]:
    sets = grounding.in_reward(plan, w)
    return [*plan.feature_files("train", sets), *plan.feature_files("val", sets)]


def distilled(plan: Plan, w: Wildcards) -> list[str]:
    is_used = (penalty := _penalty(plan, w)) and penalty.classifier == "distilled"
    return [f"{plan.folder}/entailment/weights.safetensors"] if is_used else []


def arguments(plan: Plan, w: Wildcards) -> Arguments:
    model = plan.model(w.model)
    system, seed = model.system, int(w.seed)
    origin: object = None
    if model.start:
        origin = Path(plan.weights_file(model.start.name, seed)).parent
    elif system.init_from:
        origin = transfer.start(plan, model.name, system, seed).folder
    return {
        "captioner": transfer.captioner_of(plan, model.name, system, seed),
        "start": origin,
        model.objective: system.rl if model.objective == "rl" else system.xe,
        "nli": nli_settings(plan) if _penalty(plan, w) else None,
        **in_order(system.features if reads(system, "features") else ()),
        **({"grounding": sets} if (sets := grounding.in_reward(plan, w)) else {}),
        **({"gpus": system.gpus} if system.gpus > 1 else {}),
    }


def gpus(plan: Plan, w: Wildcards) -> int:
    count, device = plan.model(w.model).system.gpus, plan.project.config.device
    if count > 1 and device not in ("auto", "cpu", "cuda"):
        raise VidcapError(
            f"{w.model} has `gpus: {count}`, but `device` is {device}, which is only one. "
            "Set `device` to auto or cuda."
        )
    return count


def threads(plan: Plan, w: Wildcards) -> int:
    is_pretrained = bool(towers(plan, plan.model(w.model).system))
    return network_threads(plan, w, is_pretrained) * gpus(plan, w)


def priority(plan: Plan, w: Wildcards) -> int:
    """Distillation waits for the first seed of `xe`, and can then run beside the others."""
    return int(w.model == "xe" and int(w.seed) == plan.experiment.seeds("xe")[0])


def entities_needed(plan: Plan) -> dict[str, int]:
    """How many entities each of the table's top-k systems attends to."""
    trained = [name for row in plan.rows for name in plan.experiment.trained_members(row)]
    captioners = {name: plan.system(name).captioner for name in trained}
    kinds = (TopkAttentionSettings, JointAttentionSettings)
    return {name: each.k for name, each in captioners.items() if isinstance(each, kinds)}


def _penalty(plan: Plan, w: Wildcards) -> PenaltySettings | None:
    model = plan.model(w.model)
    return model.system.rl.entailment if model.objective == "rl" and model.system.rl else None
