"""Training in a process that lacks the other stages' libraries, and is killed."""

import signal
import subprocess
import sys
from pathlib import Path

import pytest
import torch

from tests.training.toy import CPU, small
from vidcap.config.training import RlSettings, XeSettings
from vidcap.loop.run import Run
from vidcap.training.data import Batches, SplitFiles

KILLED_AT = 14  # An epoch has 10 batches.
DOOMED = f"""
import itertools, os, signal, sys
sys.modules.update(dict.fromkeys(["av", "stanza", "snakemake"]))
if sys.argv[1] == "xe":
    sys.modules.update(dict.fromkeys(["vidcap.rewards", "vidcap.entailment.cident"]))
import torch
from tests.training.test_interruption import Batches, train

def load(self, plan, original=Batches.load, calls=itertools.count()):
    if next(calls) == {KILLED_AT}:
        os.kill(os.getpid(), signal.SIGKILL)
    return original(self, plan)

Batches.load = load
torch.set_num_threads({torch.get_num_threads()})
train(*sys.argv[1:], save_seconds=0)
"""


def train(objective, data, start, folder, save_seconds=180):
    data, run = Path(data), Run(Path(folder), "key", 3, CPU, save_seconds)
    splits = [SplitFiles(data / f"{s}.json", [data / f"{s}.features.h5"]) for s in ("train", "val")]
    settings = {"epochs": 3, "learning_rate": 5e-3, "weight_averaging": 0.5}
    if objective == "xe":
        from vidcap.training.xe import train_xe

        captioner = small("lstm_attention", standardize=True)
        train_xe(*splits, data / "vocabulary.json", captioner, XeSettings(**settings), run)
    else:
        from vidcap.training.rl import train_rl

        train_rl(*splits, Path(start), RlSettings(**settings), run)
    return run.weights.read_bytes()


@pytest.mark.parametrize("objective", ["xe", "rl"])
def test_sigkill_mid_epoch_costs_no_bit(objective, toy, half_trained, tmp_path, monkeypatch):
    arguments = objective, toy.vocabulary.parent, half_trained
    command = [sys.executable, "-c", DOOMED, *arguments, tmp_path / "killed"]
    killed = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert killed.returncode == -signal.SIGKILL, killed.stderr
    assert not (tmp_path / "killed" / "weights.safetensors").exists()
    expected = train(*arguments, tmp_path / "whole")

    loaded, load = [], Batches.load
    monkeypatch.setattr(Batches, "load", lambda self, plan: loaded.append(1) or load(self, plan))
    assert train(*arguments, tmp_path / "killed") == expected
    assert len(loaded) == 30 - KILLED_AT
