"""Inputs and arguments of the job that packs a system into a bundle."""

from pathlib import Path

from vidcap.errors import VidcapError
from wiring.captions import consensus_inputs, consensus_penalty
from wiring.ensembles import Voter, feature_sets, voters
from wiring.features import backbone_model
from wiring.jobs import Wildcards
from wiring.plan import Plan
from wiring.project import Project
from wiring.scores import score_files
from wiring.stamps import Arguments
from wiring.training import nli_settings


def inputs(plan: Plan, w: Wildcards) -> dict[str, list[str]]:
    system, models = plan.system(w.system), voters(plan, w.system)
    if system.source:
        raise VidcapError(f"{w.system} trains nothing here. Use the bundle of {system.source}.")
    files = consensus_inputs(plan, w.system) if system.consensus else {}
    pins = [pin for name in feature_sets(plan, w.system) for pin in backbone_model(plan, name)]
    return files | {
        "weights": [voter.weights for voter in models],
        "taggers": [
            f"{folder}/weights.safetensors" for v in models if (folder := _tagger(plan, v))
        ],
        "pretrained": [*pins, *files.get("pretrained", [])],
        # Scored alone, so that a bundle waits for no other system.
        "scores": list(score_files(plan, f"{w.system}/").values()),
    }


def arguments(plan: Plan, w: Wildcards) -> Arguments:
    system = plan.system(w.system)
    return {
        "members": [
            (voter.label, Path(voter.weights).parent, voter.features, _tagger(plan, voter))
            for voter in voters(plan, w.system)
        ],
        "features": feature_sets(plan, w.system),
        "tagger_features": plan.dataset.features,
        "own_features": system.features,
        "decoding": system.decoding,
        "nli": nli_settings(plan, consensus_penalty(plan, w.system)),
    }


def default_targets(project: Project) -> list[str]:
    """Each dataset's table and report, and a bundle of each system that it trains."""
    targets = []
    for plan in map(project.plan, project.default_datasets):
        targets += [f"results/tables/{plan.name}.tsv", f"results/reports/{plan.name}.html"]
        targets += [f"{plan.folder}/bundles/{row}" for row in plan.rows if voters(plan, row)]
    return targets


def _tagger(plan: Plan, voter: Voter) -> str | None:
    return f"{plan.folder}/taggers/seed{voter.seed}" if voter.reads_entities else None
