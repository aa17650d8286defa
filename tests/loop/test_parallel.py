"""Two processes on the CPU, joined by gloo over loopback."""

import subprocess
import sys

import pytest
import torch

from tests.loop.toy import CPU, SETTINGS, Toy
from vidcap.files.formats import read_tsv
from vidcap.loop.fit import fit
from vidcap.loop.run import Run
from vidcap.loop.weights import load_weights

PROGRAM = """
import os, pathlib, signal, sys
from tests.loop.toy import CPU, SETTINGS, Toy
from vidcap.loop.fit import fit
from vidcap.loop.run import Run

def on_loss(task, loss):
    if task.steps == 5 and os.environ.get("VIDCAP_RANK", "0") == sys.argv[2]:
        os.kill(os.getpid(), signal.SIGKILL)
    return loss

run = Run(pathlib.Path(sys.argv[1]), "key", 1, CPU, save_seconds=0, processes=2)
fit(lambda: Toy(on_loss=on_loss), SETTINGS, run, finish=lambda task: print(task.steps))
"""


@pytest.mark.parametrize(("killed", "batches_left"), [("0", 8), ("1", 6)])
def test_two_processes_resume_to_what_one_gives(tmp_path, request, killed, batches_left):
    one, two = (Run(tmp_path / name, "key", 1, CPU) for name in ("one", "two"))

    def train(victim):
        # Reading the output to its end also waits for any process that was left behind.
        command, root = [sys.executable, "-c", PROGRAM, two.folder, victim], request.config.rootpath
        return subprocess.run(command, cwd=root, capture_output=True, text=True, timeout=300)

    stopped = train(killed)
    assert stopped.returncode
    assert "One of the training's processes has ended" in stopped.stderr
    resumed = train("none")
    assert (resumed.returncode, resumed.stdout.split()[-1]) == (0, str(batches_left)), (
        resumed.stderr
    )
    fit(Toy, SETTINGS.model_copy(update={"accumulate": 2}), one)
    torch.testing.assert_close(load_weights(two.weights), load_weights(one.weights))
    losses = ([float(row["loss"]) for row in read_tsv(run.history)] for run in (one, two))
    assert next(losses) == pytest.approx(next(losses), abs=1e-5)
