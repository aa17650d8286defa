"""`vidcap keep`: let today's captioners, rewards and plug-ins stand for those that jobs ran."""

from collections import Counter
from typing import Annotated

import typer

from vidcap.errors import VidcapError


def keep(
    datasets: Annotated[list[str] | None, typer.Argument(help="By default, all.")] = None,
    reason: Annotated[str, typer.Option(help="Why the change is harmless; it is recorded.")] = "",
) -> None:
    """Keep finished results after a harmless edit of a captioner, a reward or your own class."""
    from vidcap.config.registry import allow_local_plugins
    from vidcap.files.digests import ContentDigests
    from vidcap.project import records
    from vidcap.project.staleness import Staleness

    allow_local_plugins()
    found = records.Records()
    jobs = [(job["wildcards"].get("dataset", "").partition("/")[0], job) for job in found.jobs()]
    if (unknown := set(datasets or ()).difference(dict(jobs))) or not jobs:
        what = f" of {', '.join(sorted(unknown))}" if unknown else ""
        raise VidcapError(
            f"{records.FOLDER} records no finished job{what}. Run this in the project's folder."
        )
    staleness, kept = Staleness(found, ContentDigests()), Counter[str]()
    for dataset, record in jobs:
        code = staleness.code(records.latest(record)["modules"])
        if dataset in (datasets or [dataset]) and not staleness.ran(record, code):
            records.keep(record, {"code": record["stamp"]["code"], "edits": code.edits}, reason)
            kept[record["stamp"]["script"]] += 1
    for script, count in kept.items():
        print(f"Kept {count:4} x {script}")
    print(f"It is recorded in {records.FOLDER}." if kept else "No finished job's code has changed.")
