"""Inputs and arguments of the job that packs a system into a bundle."""

from vidcap.errors import VidcapError
from wiring.ensembles import feature_sets, system_files, system_inputs, voters
from wiring.features import backbone_model
from wiring.jobs import Wildcards
from wiring.plan import Plan
from wiring.project import Project
from wiring.scores import score_files
from wiring.stamps import Arguments


def inputs(plan: Plan, w: Wildcards) -> dict[str, list[str]]:
    if source := plan.system(w.system).source:
        raise VidcapError(f"{w.system} trains nothing here. Use the bundle of {source}.")
    files = system_inputs(plan, system_files(plan, w.system))
    pins = [pin for name in feature_sets(plan, w.system) for pin in backbone_model(plan, name)]
    return files | {
        "pretrained": [*pins, *files["pretrained"]],
        # Scored alone, so that a bundle waits for no other system.
        "scores": list(score_files(plan, f"{w.system}/").values()),
    }


def arguments(plan: Plan, w: Wildcards) -> Arguments:
    return {"system": system_files(plan, w.system), "features": feature_sets(plan, w.system)}


def default_targets(project: Project) -> list[str]:
    """Each dataset's table and report, and a bundle of each system that it trains."""
    targets = []
    for plan in map(project.plan, project.default_datasets):
        targets += [f"results/tables/{plan.name}.tsv", f"results/reports/{plan.name}.html"]
        targets += [f"{plan.folder}/bundles/{row}" for row in plan.rows if voters(plan, row)]
    return targets
