"""Inputs and arguments of the jobs that make pages for people."""

from pathlib import Path

from vidcap.corpus.clips import Split
from vidcap.errors import VidcapError
from wiring.ensembles import voters
from wiring.jobs import Wildcards
from wiring.plan import Plan
from wiring.scores import score_files, tagger_seeds
from wiring.stamps import Arguments, Given, digested


def shown_split(plan: Plan) -> Split:
    return plan.splits("test", "val", "unlabelled", "train", captioned=False)[0]


def report_inputs(plan: Plan, w: Wildcards) -> dict[str, list[str]]:
    split = shown_split(plan)
    return {
        "scores": list(score_files(plan).values()),
        "data": [f"{plan.folder}/data_report.json"],
        "histories": [file for seeds in _histories(plan).values() for file in seeds.values()],
        "clips": [plan.clips_file(split)],
        "captions": [plan.captions_file(row, split) for row in plan.rows],
        "details": [plan.captions_file(row, split, ".details") for row in plan.rows],
        "entities": [plan.entity_scores_file(seed, split) for seed in tagger_seeds(plan)[:1]],
    }


def report(plan: Plan, w: Wildcards) -> Arguments:
    return {
        "rows": plan.rows,
        "split": shown_split(plan),
        "histories": [(row, list(seeds.items())) for row, seeds in _histories(plan).items()],
        "sources": _sources(plan),
        "templates": _templates(plan),
    }


def comparison(plan: Plan, w: Wildcards) -> Arguments:
    if plan.catalog.files is None:
        raise VidcapError(f"Raters must see the clips, and {plan.name} has only their features.")
    settings = plan.dataset.human_evaluation
    return {"settings": settings, "sources": _sources(plan), "templates": _templates(plan)}


def answers(plan: Plan, w: Wildcards) -> list[str]:
    folder = Path(f"resources/{plan.name}/human/{w.a}.vs.{w.b}")
    if files := sorted(map(str, folder.glob("*.json"))):
        return files
    raise VidcapError(f"{folder} holds no answers. Put the files that raters saved there.")


def _histories(plan: Plan) -> dict[str, dict[str, str]]:
    models = {row: voters(plan, row) for row in plan.rows}
    return {
        row: {each.label: str(Path(each.weights).with_name("history.tsv")) for each in found}
        for row, found in models.items()
        if found
    }


def _sources(plan: Plan) -> Given:
    sources = [] if plan.catalog.files is None else plan.catalog.sources(shown_split(plan))
    return digested(sources, [(source.id, source.key) for source in sources])


def _templates(plan: Plan) -> str:
    import vidcap.report

    return plan.project.digests.of(Path(vidcap.report.__file__).with_name("templates"))
