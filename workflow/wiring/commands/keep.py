"""`vidcap keep`: let today's code stand for the code that made the finished results."""

from collections import Counter
from collections.abc import Sequence
from datetime import UTC, datetime

from vidcap import __version__
from vidcap.config.registry import allow_local_plugins
from vidcap.errors import VidcapError
from wiring.records import FOLDER, RECORD, SCRIPTS, all_records
from wiring.stamps import current_code


def keep(datasets: Sequence[str], reason: str) -> None:
    allow_local_plugins()
    records = list(all_records())
    known = {record["wildcards"].get("dataset", "").partition("/")[0] for _, record in records}
    if not records or not known.issuperset(datasets):
        what = f" of {', '.join(sorted(set(datasets) - known))}" if datasets else ""
        raise VidcapError(
            f"{FOLDER} records no finished job{what}. Run this in the project's folder."
        )

    kept: Counter[str] = Counter()
    for path, record in records:
        stamp, dataset = record["stamp"], record["wildcards"].get("dataset", "").partition("/")[0]
        if datasets and dataset and dataset not in datasets:
            continue
        if not (SCRIPTS / f"{stamp['script']}.py").exists():
            continue
        code = current_code(stamp["script"], tuple(stamp["modules"]))
        if code == stamp["code"] or any(code == each["code"] for each in record["kept"]):
            continue
        now = datetime.now(UTC).isoformat(timespec="seconds")
        record["kept"].append({"code": code, "on": now, "vidcap": __version__, "reason": reason})
        RECORD.write(path, record, indent=1)
        kept[stamp["script"]] += 1

    for script, count in kept.items():
        print(f"Kept {count:4} x {script}")
    print(f"It is recorded in {FOLDER}." if kept else "No finished job's code has changed.")
