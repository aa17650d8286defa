"""Inputs and arguments of the jobs that make pages for people."""

from pathlib import Path

from vidcap.corpus.clips import Split
from vidcap.errors import VidcapError
from vidcap.project import library
from vidcap.project.plan import Plan, Wildcards, plan_of
from vidcap.project.project import Project
from vidcap.project.scores import tagger_seeds
from vidcap.project.stamps import Argument, Arguments, digested
from vidcap.project.systems import members

_SHOWN: tuple[Split, ...] = ("test", "val", "unlabelled", "train")


def shown_split(plan: Plan) -> Split:
    return next(filter(plan.rows_of, plan.splits(*_SHOWN, captioned=False)))


def default_targets(project: Project) -> list[str]:
    """Each dataset's table and report, and a bundle of each system that it trains."""
    targets = []
    for name in project.default_datasets:
        plan = plan_of(project, name)
        if plan.dataset.has_only_videos:
            targets += library.default_targets(plan)
            continue
        targets += [f"results/tables/{name}.tsv", f"results/reports/{name}.html"]
        targets += [f"{plan.folder}/bundles/{row}" for row in plan.rows if members(plan, row)]
    return targets


def too_little_data(plan: Plan) -> list[str]:
    """What the report would say afterwards, while there is still time to do something about it."""
    from vidcap.report.verdict import LEAST_TRAINING_CLIPS, LEAST_VIDEOS

    if not any(members(plan, row) for row in plan.rows):
        return []
    found, clips = [], plan.catalog.size.videos
    if 0 < clips < LEAST_TRAINING_CLIPS:
        found.append(
            f"{plan.name} has {clips} training clips, too few to train a captioner from scratch or "
            f"to rank systems. Label at least {LEAST_TRAINING_CLIPS}. Until then, try the system "
            "`vlm`, or `vidcap caption pretrained`, which needs no labels."
        )
    for split in plan.splits("test", "val")[:1]:
        if (clips := len(plan.catalog.corpus.split(split))) < LEAST_VIDEOS:
            found.append(
                f"{plan.name} has {clips} {split} clips, and it takes {LEAST_VIDEOS} to test a "
                f"difference. Label more, or cross-validate with results/tables/{plan.name}.cv.tsv."
            )
    return found


def histories(plan: Plan, w: Wildcards) -> list[str]:
    return [file for seeds in _histories(plan).values() for file in seeds.values()]


def shown_captions(plan: Plan, w: Wildcards, part: str = "") -> list[str]:
    split = shown_split(plan)
    return [plan.captions_file(row, split, part) for row in plan.rows_of(split)]


def shown_entities(plan: Plan, w: Wildcards) -> list[str]:
    return [plan.entity_scores_file(seed, shown_split(plan)) for seed in tagger_seeds(plan)[:1]]


def report(plan: Plan, w: Wildcards) -> Arguments:
    return {
        "rows": plan.rows_of(shown_split(plan)),
        "outside": [row for row in plan.rows if plan.system(row).predictions] or None,
        "split": shown_split(plan),
        "histories": [(row, list(seeds.items())) for row, seeds in _histories(plan).items()],
        "sources": _sources(plan),
        "templates": _templates(plan),
    }


def comparison(plan: Plan, w: Wildcards) -> Arguments:
    if plan.catalog.files is None:
        raise VidcapError(f"Raters must see the clips, and {plan.name} has no videos here.")
    settings = plan.dataset.human_evaluation
    return {"settings": settings, "sources": _sources(plan), "templates": _templates(plan)}


def answers(plan: Plan, w: Wildcards) -> list[str]:
    folder = Path(f"resources/{plan.name}/human/{w.a}.vs.{w.b}")
    if files := sorted(map(str, folder.glob("*.json"))):
        return files
    raise VidcapError(f"{folder} holds no answers. Put the files that raters saved there.")


def _histories(plan: Plan) -> dict[str, dict[str, str]]:
    models = {row: members(plan, row) for row in plan.rows}
    return {
        row: {each.files.label: f"{each.files.model}/history.tsv" for each in found}
        for row, found in models.items()
        if found
    }


def _sources(plan: Plan) -> Argument:
    sources = [] if plan.catalog.files is None else plan.catalog.sources(shown_split(plan))
    return digested(sources, [(source.id, source.key) for source in sources])


def _templates(plan: Plan) -> str:
    import vidcap.report

    return plan.project.digests.of(Path(vidcap.report.__file__).with_name("templates"))
