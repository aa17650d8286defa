"""`vidcap keep`: let today's code stand for the code that made the finished results."""

from collections import Counter
from collections.abc import Sequence

from vidcap.config.registry import allow_local_plugins
from vidcap.errors import VidcapError
from vidcap.project import records
from vidcap.project.releases import RENAMED, SCRIPTS, current_code
from vidcap.project.staleness import has_code, latest


def keep(datasets: Sequence[str], reason: str) -> None:
    allow_local_plugins()
    jobs = records.Records().jobs()
    known = set(map(records.dataset_of, jobs))
    if not jobs or not known.issuperset(datasets):
        what = f" of {', '.join(sorted(set(datasets) - known))}" if datasets else ""
        raise VidcapError(
            f"{records.FOLDER} records no finished job{what}. Run this in the project's folder."
        )

    kept: Counter[str] = Counter()
    for record in jobs:
        stamp, dataset = latest(record), records.dataset_of(record)
        if datasets and dataset and dataset not in datasets:
            continue
        script: str = RENAMED.get(stamp["script"]) or stamp["script"]
        modules = [RENAMED.get(module, module) for module in stamp["modules"]]
        if not (SCRIPTS / f"{script}.py").exists():
            continue
        edits = current_code(script, tuple(modules)).edits
        if not has_code(record, {"script": script, "modules": modules, "code": None}):
            records.keep(record, {"code": record["stamp"]["code"], "edits": edits}, reason)
            kept[script] += 1

    for script, count in kept.items():
        print(f"Kept {count:4} x {script}")
    print(f"It is recorded in {records.FOLDER}." if kept else "No finished job's code has changed.")
