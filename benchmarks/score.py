"""A split's scores from cold, in a new process, beside the first release's.

Each side has the threads that its own workflow gives this job.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.measure import ROOT, Row, check_out, require, seconds
from benchmarks.reward_data import samples, training_references
from vidcap.config.rewards import EntailmentSettings
from vidcap.corpus.clips import Clip, save_clips
from vidcap.files.hub import snapshot
from vidcap.metrics.captions import save_captions
from vidcap.metrics.scores import SplitScores

RELEASE = "187ad6e"  # 0.1.0
VIDEOS, SYSTEMS = 140, 4  # The size of msrvtt800's test split.
PROGRAM = """
import sys
from pathlib import Path
from vidcap.config.rewards import EntailmentSettings
from vidcap.metrics.split import score_split

output = Path(sys.argv[1])
captions = {path.stem: path for path in sorted(Path("captions").iterdir())}
cache = output.with_suffix(".cache")
score_split(Path("clips.json"), captions, {}, output, EntailmentSettings(), "cpu", cache)
"""


def run() -> list[Row]:
    snapshot(EntailmentSettings().model)  # Its download is not timed.
    references, source = training_references()
    ids, threads = list(references)[:VIDEOS], min(os.cpu_count() or 1, 4)
    with tempfile.TemporaryDirectory() as name:
        if not check_out(RELEASE, folder := Path(name)):
            return []
        save_clips(folder / "clips.json", [Clip(i, i, "test", (*references[i],), i) for i in ids])
        for seed in range(SYSTEMS):
            captions = dict(zip(ids, samples(references, ids, seed), strict=True))
            save_captions(folder / f"captions/system{seed}.json", captions)
        ours, our_cpu = _score(ROOT / "src", folder / "ours.json", threads)
        theirs, their_cpu = _score(folder / "src", folder / "theirs.json", 1)
        new, old = (SplitScores.load(folder / f"{side}.json") for side in ("ours", "theirs"))
    for system, scores in new.systems.items():
        before = old.systems[system].ensemble
        require(scores.ensemble.entailed == before.entailed, f"{system}'s verdicts differ")
        require(scores.ensemble.totals == before.totals, f"{system}'s scores differ")
    note = (
        f"{source}; identical scores; {ours:.0f} s on {threads} threads against {theirs:.0f} on "
        f"one; {our_cpu:.0f} s of CPU time against {their_cpu:.0f}"
    )
    count = VIDEOS * SYSTEMS
    return [Row("score", count / ours, count / theirs, "captions/s", note=note)]


def _score(source: Path, output: Path, threads: int) -> tuple[float, float]:
    """The seconds of the clock, and those of the CPU."""
    environment = os.environ | {"PYTHONPATH": str(source), "OMP_NUM_THREADS": str(threads)}
    command, before = [sys.executable, "-c", PROGRAM, str(output)], os.times()
    taken = seconds(lambda: subprocess.run(command, cwd=output.parent, env=environment, check=True))
    after = os.times()
    user = after.children_user - before.children_user
    return taken, user + after.children_system - before.children_system
