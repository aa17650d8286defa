"""Inputs and arguments of the jobs that train a captioner."""

from vidcap.config.captioners import JointAttentionSettings, TopkAttentionSettings
from vidcap.config.experiment import Model
from vidcap.config.systems import SystemSettings
from vidcap.corpus.clips import Split
from wiring.jobs import Wildcards
from wiring.plan import Plan
from wiring.stamps import Arguments, only
from wiring.transfer import starting_weights


def reads(system: SystemSettings, name: str) -> bool:
    """A model that comes from `init_from` reads features, and only them."""
    if system.init_from or system.captioner is None:
        return name == "features"
    return name in system.captioner.reads


def script(plan: Plan, w: Wildcards) -> str:
    model = plan.model(w.model)
    return "train_rl_distilled" if classifier(model) == "distilled" else f"train_{model.objective}"


def inputs(plan: Plan, w: Wildcards) -> dict[str, list[str]]:
    plan.require_training_data()
    model = plan.model(w.model)
    system = model.system
    files = {**_split(plan, system, w.seed, "train"), **_split(plan, system, w.seed, "val")}
    if model.start:
        files["start"] = [plan.weights_file(model.start.name, w.seed)]
    elif system.init_from:
        files["start"] = [starting_weights(plan, model, int(w.seed))]
    if not model.start:
        files["vocabulary"] = [plan.vocabulary_file(system.text)]
    if classifier(model) == "exact":
        files["pretrained"] = plan.nli_model()
    elif classifier(model) == "distilled":
        files["distilled"] = [f"{plan.folder}/entailment/weights.safetensors"]
    return files


def arguments(plan: Plan, w: Wildcards) -> Arguments:
    model = plan.model(w.model)
    system = model.system
    if model.objective == "xe":
        return {"captioner": system.captioner, "xe": system.xe}
    nli = only(plan.dataset.entailment, "model", "revision")
    return {
        "captioner": system.captioner,
        "rl": system.rl,
        "nli": nli if classifier(model) == "exact" else None,
    }


def entities_needed(plan: Plan) -> dict[str, int]:
    """How many entities each of the table's top-k systems attends to."""
    trained = [name for row in plan.rows for name in plan.experiment.trained_members(row)]
    captioners = {name: plan.system(name).captioner for name in trained}
    kinds = (TopkAttentionSettings, JointAttentionSettings)
    return {name: each.k for name, each in captioners.items() if isinstance(each, kinds)}


def classifier(model: Model) -> str | None:
    rl = model.system.rl if model.objective == "rl" else None
    return rl.entailment.classifier if rl and rl.entailment else None


def _split(plan: Plan, system: SystemSettings, seed: str, split: Split) -> dict[str, list[str]]:
    scores = "out_of_fold" if system.out_of_fold and split == "train" else split
    features = plan.feature_files(split, system.features)
    entities = [plan.entity_scores_file(seed, scores)]
    return {
        f"{split}_clips": [plan.clips_file(split)],
        f"{split}_features": features if reads(system, "features") else [],
        f"{split}_entities": entities if reads(system, "entities") else [],
    }
