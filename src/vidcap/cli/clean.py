"""`vidcap clean`: remove the cached frames and features that no project's indexes refer to.

Captions stay. They are small and dear, and a video that has gone may come back.
"""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from vidcap.cli.project import ConfigFiles, open_project
from vidcap.errors import VidcapError
from vidcap.files.atomic import PARTIAL_SUFFIX, remove

if TYPE_CHECKING:
    from vidcap.project.project import Project


def clean(
    dry_run: Annotated[bool, typer.Option("--dry-run", "-n", help="Only list it.")] = False,
    configfile: ConfigFiles = None,
) -> None:
    """Remove the cached frames and features that nothing refers to."""
    from vidcap.files.packs import prune
    from vidcap.project.fetch import unpacked_leftovers
    from vidcap.project.shards import ShardIndex, cache_users

    project, here = open_project(configfile), Path.cwd()
    cache = project.cache
    others = sorted(user for user in cache_users(cache) if user != here and user.is_dir())
    for other in others:
        print(f"Keeping what {other} uses.")
    for folder in [here, *others]:
        if not dry_run and any(folder.glob(".snakemake/locks/*")):
            raise VidcapError(
                f"Snakemake is running in {folder}, and may be adding to the cache. Wait for it, "
                "or if it was killed, run `vidcap run --unlock` there."
            )

    wanted: dict[Path, set[str]] = defaultdict(set)
    theirs = [path for other in others for path in _indexes(other / "results")]
    for path in [*filter(lambda path: _in_use(project, path), _indexes(Path("results"))), *theirs]:
        index = ShardIndex.load(path)
        wanted[cache / index.store].update(index.keys.values())

    total = 0
    kinds = ("frames/*/", "features/*/*/")
    for store in sorted(store for kind in kinds for store in cache.glob(kind)):
        if freed := prune(store, wanted[store], dry_run):
            print(f"{freed / 1e6:10.1f} MB  {store}")
            total += freed
    for folder in unpacked_leftovers(project.digests):
        freed = sum(file.stat().st_size for file in folder.rglob("*") if file.is_file())
        print(f"{freed / 1e6:10.1f} MB  {folder}")
        total += freed
        if not dry_run:
            remove(folder)
            remove(folder.with_suffix(".txt"))
    for partial in sorted(Path("results").rglob(f".*{PARTIAL_SUFFIX}")):
        if not dry_run and not partial.is_relative_to(cache):
            remove(partial)
    if (cache / "library").is_dir():
        print(f"The captions in {cache / 'library'} are kept. Delete it to have them made anew.")
    print(f"{total / 1e6:10.1f} MB  {'would be freed' if dry_run else 'freed'}")


def _indexes(results: Path) -> Iterator[Path]:
    yield from results.glob("*/frames/*fps/*.json")
    yield from results.glob("*/features/*/shards/*.json")


def _in_use(project: "Project", index: Path) -> bool:
    """Whether the config still has the index's dataset, its shard and its features."""
    from vidcap.project.catalog import shard_names

    _, dataset, kind, name, *_ = index.parts
    if dataset not in project.config.datasets:
        return False
    experiment = project.config.experiment(dataset)
    if index.stem not in shard_names(experiment.dataset, index.stem.partition("-")[0]):
        return False
    names = {*experiment.dataset.features, *experiment.feature_sets(list(experiment.systems))}
    if kind == "features":
        return name in names
    rates = {f"{experiment.features[each].fps:g}fps" for each in names}
    return project.config.keep_frames and name in rates
