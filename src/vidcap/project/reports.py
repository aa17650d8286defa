"""What the rules that make pages for people ask."""

from pathlib import Path

from vidcap.corpus.clips import Split
from vidcap.errors import VidcapError
from vidcap.project import library
from vidcap.project.params import Param, by_content
from vidcap.project.plan import Plan, Wildcards, plan_of
from vidcap.project.project import Project
from vidcap.project.systems import members

_SHOWN: tuple[Split, ...] = ("test", "val", "unlabelled", "train")


def shown_split(plan: Plan) -> Split:
    return next(filter(plan.rows_of, plan.splits(*_SHOWN, captioned=False)))


def default_targets(project: Project) -> list[str]:
    """Each dataset's table and report, and a bundle of each system that it trains."""
    targets = []
    for name in project.default_datasets:
        plan = plan_of(project, name)
        if plan.dataset.is_library:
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


def without_bundles(plan: Plan) -> list[str]:
    return [row for row in plan.rows if not plan.system(row).reads_features]


def histories(plan: Plan, w: Wildcards) -> dict[str, dict[str, str]]:
    return {
        row: {each.label: f"{each.model}/history.tsv" for each in found.values()}
        for row in plan.rows
        if (found := members(plan, row))
    }


def shown_captions(plan: Plan, w: Wildcards, part: str = "") -> list[str]:
    split = shown_split(plan)
    return [plan.captions_file(row, split, part) for row in plan.rows_of(split)]


def shown_videos(plan: Plan, w: Wildcards) -> Param:
    return by_content([] if plan.catalog.files is None else plan.catalog.sources(shown_split(plan)))


def rated_videos(plan: Plan, w: Wildcards) -> Param:
    if plan.catalog.files is None:
        raise VidcapError(f"Raters must see the clips, and {plan.name} has no videos here.")
    return shown_videos(plan, w)


def answers(plan: Plan, w: Wildcards) -> list[str]:
    folder = Path(f"resources/{plan.name}/human/{w.a}.vs.{w.b}")
    if files := sorted(map(str, folder.glob("*.json"))):
        return files
    raise VidcapError(f"{folder} holds no answers. Put the files that raters saved there.")
