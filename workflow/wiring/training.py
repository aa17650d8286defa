"""Inputs and arguments of the jobs that train a captioner."""

from pathlib import Path

from vidcap.config.captioners import JointAttentionSettings, TopkAttentionSettings
from vidcap.config.experiment import Model
from vidcap.config.rewards import EntailmentSettings, PenaltySettings
from vidcap.config.systems import SystemSettings
from vidcap.corpus.clips import Split
from wiring.ensembles import reads
from wiring.jobs import Wildcards
from wiring.plan import Plan
from wiring.stamps import Arguments, only
from wiring.transfer import captioner_of, start


def script(plan: Plan, w: Wildcards) -> str:
    return f"train_{plan.model(w.model).objective}"


def inputs(plan: Plan, w: Wildcards) -> dict[str, list[str]]:
    plan.require_training_data()
    model = plan.model(w.model)
    system = model.system
    files = {**_split(plan, system, w.seed, "train"), **_split(plan, system, w.seed, "val")}
    if model.start:
        files["start"] = [plan.weights_file(model.start.name, w.seed)]
    else:
        files["vocabulary"] = [plan.vocabulary_file(system.text)]
        if system.init_from:
            files["start"] = start(plan, model.name, system, int(w.seed)).inputs
    return files | judge_inputs(plan, _penalty(model))


def arguments(plan: Plan, w: Wildcards) -> Arguments:
    model = plan.model(w.model)
    system, seed = model.system, int(w.seed)
    origin: object = None
    if model.start:
        origin = Path(plan.weights_file(model.start.name, seed)).parent
    elif system.init_from:
        origin = start(plan, model.name, system, seed).folder
    return {
        "captioner": captioner_of(plan, model.name, system, seed),
        "start": origin,
        model.objective: system.rl if model.objective == "rl" else system.xe,
        "nli": nli_settings(plan, _penalty(model)),
    }


def priority(plan: Plan, w: Wildcards) -> int:
    """Distillation waits for the first seed of `xe`, and can then run beside the others."""
    return int(w.model == "xe" and int(w.seed) == plan.experiment.seeds("xe")[0])


def judge_inputs(plan: Plan, penalty: PenaltySettings | None) -> dict[str, list[str]]:
    """An entailment penalty's classifier. The distilled one needs the NLI model for close calls."""
    if penalty is None:
        return {}
    distilled = [f"{plan.folder}/entailment/weights.safetensors"]
    return {
        "pretrained": plan.nli_model(),
        "distilled": distilled if penalty.classifier == "distilled" else [],
    }


def nli_settings(plan: Plan, penalty: PenaltySettings | None) -> EntailmentSettings | None:
    return only(plan.dataset.entailment, "model", "revision") if penalty else None


def entities_needed(plan: Plan) -> dict[str, int]:
    """How many entities each of the table's top-k systems attends to."""
    trained = [name for row in plan.rows for name in plan.experiment.trained_members(row)]
    captioners = {name: plan.system(name).captioner for name in trained}
    kinds = (TopkAttentionSettings, JointAttentionSettings)
    return {name: each.k for name, each in captioners.items() if isinstance(each, kinds)}


def _penalty(model: Model) -> PenaltySettings | None:
    rl = model.system.rl if model.objective == "rl" else None
    return rl.entailment if rl else None


def _split(plan: Plan, system: SystemSettings, seed: str, split: Split) -> dict[str, list[str]]:
    scores = "out_of_fold" if system.out_of_fold and split == "train" else split
    features = plan.feature_files(split, system.features)
    entities = [plan.entity_scores_file(seed, scores)]
    return {
        f"{split}_clips": [plan.clips_file(split)],
        f"{split}_features": features if reads(system, "features") else [],
        f"{split}_entities": entities if reads(system, "entities") else [],
    }
