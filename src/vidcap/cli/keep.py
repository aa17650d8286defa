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
    from vidcap.project import provenance
    from vidcap.project.staleness import Staleness

    allow_local_plugins()
    ledger = provenance.Ledger()
    jobs = [(job["wildcards"].get("dataset", "").partition("/")[0], job) for job in ledger.jobs()]
    if (unknown := set(datasets or ()).difference(dict(jobs))) or not jobs:
        what = f" of {', '.join(sorted(unknown))}" if unknown else ""
        raise VidcapError(
            f"{provenance.FOLDER} records no finished job{what}. Run this in the project's folder."
        )
    staleness, kept = Staleness(ledger, ContentDigests()), Counter[str]()
    for dataset, entry in jobs:
        code = staleness.code(provenance.latest(entry)["modules"])
        if dataset in (datasets or [dataset]) and not staleness.ran(entry, code):
            provenance.keep(entry, {"code": entry["stamp"]["code"], "edits": code.edits}, reason)
            kept[entry["stamp"]["script"]] += 1
    for script, count in kept.items():
        print(f"Kept {count:4} x {script}")
    print(
        f"It is recorded in {provenance.FOLDER}." if kept else "No finished job's code has changed."
    )
