"""Training and beam search at the entailment paper's size on a GPU, against this machine's CPU.

VIDCAP_TEST_DEVICE names another device than `cuda`.
"""

import math
import os
import tempfile
from pathlib import Path

import numpy as np
import torch

from benchmarks.measure import Row, require, seconds
from benchmarks.paper_size import untrained
from benchmarks.reward_data import training_references
from benchmarks.xe import CPU, random_split
from vidcap.config.training import DecodingSettings, XeSettings
from vidcap.files.devices import choose_device
from vidcap.loop.devices import mixed_precision
from vidcap.loop.optimizer import Adam
from vidcap.training.data import SplitData
from vidcap.training.xe import XeTask

VIDEOS = 16  # One batch.


def run() -> list[Row]:
    device = choose_device(os.environ.get("VIDCAP_TEST_DEVICE", "cuda"))
    references = dict(list(training_references()[0].items())[:VIDEOS])
    with tempfile.TemporaryDirectory() as folder:
        data = random_split(references, Path(folder))
        (loss, xe, beam), (cpu_loss, cpu_xe, cpu_beam) = _rates(data, device), _rates(data, CPU)
    require(math.isclose(loss, cpu_loss, rel_tol=0.02), f"the losses are {loss} and {cpu_loss}")
    note = "the CPU against itself"
    if device.type == "cuda":
        peak = torch.cuda.max_memory_allocated(device) / 1e9
        note = f"{torch.cuda.get_device_name(device)}, {peak:.1f} GB at most, against the CPU"
    return [
        Row("gpu_xe", xe, cpu_xe, "captions/s", note=note),
        Row("gpu_beam", beam, cpu_beam, "videos/s", note=note),
    ]


def _rates(data: SplitData, device: torch.device) -> tuple[float, float, float]:
    """The first loss, then captions/s of training and videos/s of search."""
    model = untrained()
    network = model.network.to(device)
    task = XeTask(model, data, data, XeSettings())
    adam = Adam(task.parameter_groups(), task.settings, device)
    batch, losses = task.load(task.plan_epoch(np.random.default_rng(0))[0]).to(device), []

    def step() -> None:
        with mixed_precision(network, device):
            loss = task.loss(batch)[0]
        loss.backward()
        adam.update(loss.detach(), 1)
        losses.append(loss.item())  # This waits for the GPU.

    @torch.no_grad()
    def search() -> None:
        model.search(model.encode(batch.inputs), DecodingSettings())

    repeats = 1 if device == CPU else 10
    network.eval()
    beam = VIDEOS / seconds(search, repeats)
    network.train()
    xe = sum(map(len, batch.captions)) / seconds(step, repeats + 1)
    return losses[0], xe, beam
