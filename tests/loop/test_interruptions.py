import subprocess
import sys
from signal import SIGKILL, SIGTERM

import pytest

from tests.loop.processes import exit_code
from tests.loop.toy import CPU, SETTINGS, Toy, train_until
from vidcap.files.atomic import remove
from vidcap.files.formats import read_tsv
from vidcap.loop.fit import fit
from vidcap.loop.run import Run


def outputs(run):
    history = [{**row, "seconds": None} for row in read_tsv(run.history)]
    return run.weights.read_bytes(), history, sorted(path.name for path in run.folder.iterdir())


@pytest.mark.parametrize(
    ("number", "moment", "count", "steps_left"),
    [
        (SIGKILL, "step", 1, 20),
        (SIGKILL, "step", 8, 13),
        (SIGKILL, "validation", 2, 10),
        (SIGKILL, "write", 3, 18),  # A checkpoint,
        (SIGKILL, "write", 7, 15),  # the history,
        (SIGKILL, "write", 29, 0),  # and the final weights.
        (SIGKILL, "finish", 1, 0),
        (SIGTERM, "step", 8, 12),
        (SIGTERM, "step", 10, 10),
        (SIGTERM, "validation", 3, 5),
        (SIGTERM, "write", 1, 15),
    ],
)
def test_an_interrupted_training_ends_the_same(tmp_path, number, moment, count, steps_left):
    whole, run = (Run(tmp_path / name, "key", 1, CPU) for name in ("whole", "interrupted"))
    fit(Toy, SETTINGS, whole)
    code = exit_code(train_until, run.folder, number, moment, count)
    assert code == (-SIGKILL if number == SIGKILL else 128 + SIGTERM)
    assert not run.weights.exists()
    remove(run.history)  # As a workflow does with a failed job's outputs.
    finished = []
    fit(Toy, SETTINGS, run, finish=finished.append)
    assert finished[0].steps == steps_left
    assert outputs(run) == outputs(whole)


def test_training_imports_nothing_slow(tmp_path, request):
    program = (
        "import pathlib, sys; from tests.loop.toy import train_until;"
        "import vidcap.entities.training;"
        "train_until(pathlib.Path(sys.argv[1]), 0, None, 0); print(*sys.modules)"
    )
    command = [sys.executable, "-c", program, tmp_path]
    modules = subprocess.check_output(command, cwd=request.config.rootpath, text=True).split()
    assert not {"torch._dynamo", "tensorflow", "stanza", "av", "snakemake"} & set(modules)
