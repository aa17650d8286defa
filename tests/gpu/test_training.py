"""Whole trainings on the device: resuming, several processes, and memory."""

import gc
import subprocess
import sys
from pathlib import Path

import pytest
import torch

from tests.loop.toy import SETTINGS
from tests.training.toy import small
from vidcap.config.training import RlSettings, XeSettings
from vidcap.errors import VidcapError
from vidcap.files.formats import read_tsv
from vidcap.loop.fit import fit
from vidcap.loop.run import Run
from vidcap.training.data import SplitFiles
from vidcap.training.rl import RlTask, train_rl
from vidcap.training.xe import train_xe

pytestmark = pytest.mark.slow

PROGRAM = """
import itertools, os, signal, sys
from tests.gpu.test_training import train
from vidcap.files.devices import choose_device
from vidcap.training.data import Batches

objective, data, start, folder, device, processes, victim = sys.argv[1:]

def load(self, plan, original=Batches.load, calls=itertools.count()):
    if next(calls) == 14 // int(processes) and os.environ.get("VIDCAP_RANK", "0") == victim:
        os.kill(os.getpid(), signal.SIGKILL)
    return original(self, plan)

Batches.load = load
train(objective, data, start, folder, choose_device(device), int(processes))
"""


def train(objective, data, start, folder, device, processes=1):
    """Three epochs of five steps, each of two batches."""
    data, run = Path(data), Run(Path(folder), "key", 3, device, 0, processes)
    splits = [SplitFiles(data / f"{s}.json", [data / f"{s}.features.h5"]) for s in ("train", "val")]
    settings = {"epochs": 3, "learning_rate": 5e-3, "accumulate": 2 // processes}
    if objective == "xe":
        captioner = small("lstm_attention", standardize=True)
        train_xe(*splits, data / "vocabulary.json", captioner, XeSettings(**settings), run)
    else:
        train_rl(*splits, Path(start), RlSettings(**settings), run)


@pytest.mark.parametrize("processes", [1, 2])
@pytest.mark.parametrize(("objective", "figure"), [("xe", "loss"), ("rl", "reward")])
def test_a_killed_training_resumes_to_what_one_process_gives(
    device, toy, half_trained, tmp_path, request, objective, figure, processes
):
    if device.type == "cuda" and torch.cuda.device_count() < processes:
        pytest.skip("needs two GPUs")
    arguments, killed = (objective, toy.vocabulary.parent, half_trained), tmp_path / "killed"

    def run(victim):
        command = [sys.executable, "-c", PROGRAM, *arguments, killed, device.type, str(processes)]
        root = request.config.rootpath
        return subprocess.run([*command, victim], cwd=root, capture_output=True, text=True)

    stopped = run(str(processes - 1))
    assert stopped.returncode and (killed / "resume.safetensors").exists(), stopped.stderr
    (first_epoch,) = read_tsv(killed / "history.tsv")
    resumed = run("none")
    assert not resumed.returncode, resumed.stderr
    train(*arguments, tmp_path / "whole", device)
    ours, expected = (read_tsv(each / "history.tsv") for each in (killed, tmp_path / "whole"))
    assert ours[0] == first_epoch  # With its time, so it was not run again.
    # A GPU adds in no fixed order, and a last digit can change one of RL's samples.
    tolerance = 1e-4 if device.type == "cpu" else 0.05
    assert [float(row[figure]) for row in ours] == pytest.approx(
        [float(row[figure]) for row in expected], rel=tolerance
    )


def test_memory_does_not_grow_from_epoch_to_epoch(device, toy, half_trained, tmp_path, monkeypatch):
    held, validate = [], RlTask.validate

    def measured(task):
        gc.collect()
        tensors = sum(type(each) is torch.Tensor for each in gc.get_objects())
        held.append(torch.cuda.memory_allocated(device) if device.type == "cuda" else tensors)
        return validate(task)

    monkeypatch.setattr(RlTask, "validate", measured)
    train("rl", toy.vocabulary.parent, half_trained, tmp_path, device)
    assert held[2] <= 1.01 * held[1]


def test_a_full_gpu_is_answered_with_the_settings_to_change(device, tmp_path):
    if device.type != "cuda":
        pytest.skip("tests/loop has this with a stand-in")
    with pytest.raises(VidcapError, match=r"out of memory \(Tried to allocate.*accumulate"):
        fit(lambda: torch.empty(2**42, device=device), SETTINGS, Run(tmp_path, "key", 1, device))
