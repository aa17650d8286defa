"""Short trials of a run's networks, on made-up inputs of the real shapes.

Each has a process to itself. On a CPU it counts the time of one core, whatever else is running.
"""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from itertools import cycle, islice, permutations
from pathlib import Path
from typing import Any

import numpy as np
import torch

from vidcap.config.captioners import CaptionerSettings
from vidcap.config.features import FeatureSettings
from vidcap.config.rewards import EntailmentSettings
from vidcap.config.text import TextSettings
from vidcap.config.training import DecodingSettings, RlSettings, XeSettings
from vidcap.corpus.clips import Clip, save_clips
from vidcap.entities.scores import write_scores
from vidcap.features.file import write_features
from vidcap.files.devices import choose_device
from vidcap.loop.devices import flushed_denormals, mixed_precision
from vidcap.loop.optimizer import Adam
from vidcap.models.inputs import moved
from vidcap.models.model import TrainingData
from vidcap.models.trained import model_class
from vidcap.text.vocabulary import Vocabulary
from vidcap.training.data import SplitData, SplitFiles
from vidcap.training.rl import RlTask
from vidcap.training.xe import XeTask

Figures = dict[str, float]
_PATIENCE = 6  # About the most seconds that one measurement should take.
_DECODED_VIDEOS, _ENTITIES = 16, 500


def run(name: str, device_name: str, captions: list[str], arguments: dict[str, Any]) -> Figures:
    torch.set_num_threads(1)
    device = choose_device(device_name)
    with flushed_denormals():
        figures: Figures = globals()[name](device, captions, **arguments)
    return figures | {"on_gpu": device.type != "cpu"}


def start(device: torch.device, captions: list[str]) -> Figures:
    subprocess.run([sys.executable, "-P", "-c", "import torch"], check=True)
    return {"seconds": os.times().children_user + os.times().children_system}


def backbone(device: torch.device, captions: list[str], features: FeatureSettings) -> Figures:
    began = time.process_time()
    from vidcap.features.encoder import VideoEncoder

    encoder = VideoEncoder(features.model_copy(update={"frames": None}), device)
    count = getattr(encoder.backbone, "window", encoder.backbone.batch_size)
    frames = np.random.default_rng().integers(256, size=(count, 384, 512, 3), dtype=np.uint8)
    rows, _ = encoder(frames)
    load = time.process_time() - began
    seconds = min(_seconds(lambda: encoder(frames), device) for _ in range(2))
    return {"load": max(load - seconds, 0), "row": seconds / len(rows), "width": rows.shape[1]}


def entailment(device: torch.device, captions: list[str], nli: EntailmentSettings) -> Figures:
    began = time.process_time()
    from vidcap.entailment.cident import Entailment

    judge, pairs = Entailment(nli, device), cycle(permutations(dict.fromkeys(captions[:60]), 2))

    def judging(count: int) -> None:
        asked = list(islice(pairs, count))
        judge.entailed([each for each, _ in asked], [[other] for _, other in asked], nli.beta)

    judging(1)
    return {"load": time.process_time() - began, "pair": _seconds(lambda: judging(96), device) / 96}


def captioner(
    device: torch.device,
    captions: list[str],
    settings: CaptionerSettings,
    text: TextSettings,
    shape: tuple[int, int],  # Of a video's features.
    loop: XeSettings | RlSettings | None,
    decoding: DecodingSettings,
    samples: int,
) -> Figures:
    """The seconds for a video in a training step, if there is a `loop`, and to caption one."""
    vocabulary, videos = Vocabulary.build(captions, text), _DECODED_VIDEOS
    with tempfile.TemporaryDirectory() as folder:
        files = SplitFiles(Path(folder, "clips"), [Path(folder, "rows")], Path(folder, "scores"))
        _make_up(files, captions, shape, loop or XeSettings())
        data, began = SplitData(files, settings, "training"), time.process_time()
        model = model_class(settings.name).create(
            settings, TrainingData(data.inputs, data.references, vocabulary)
        )
        model.network.to(device).eval()

        @torch.no_grad()
        def memory(count: int) -> Any:
            return model.encode(moved(data.inputs.read(data.ids[:count]), device))

        memory(1)
        figures = {
            "load": time.process_time() - began,
            "bytes": sum(weight.nbytes for weight in model.network.parameters()),
            "search": _each(lambda n: model.search(memory(n), decoding), videos, device),
        }
        if samples:
            figures["sample"] = _each(lambda n: model.sample(memory(n), samples), videos, device)
        if loop:
            kind: Any = RlTask if isinstance(loop, RlSettings) else XeTask
            task = kind(model, data, data, loop)
            adam = Adam(task.parameter_groups(), loop, device)
            batch = task.plan_epoch(np.random.default_rng())[0]
            task.trainable.to(device).train()

            def step(count: int) -> None:
                with mixed_precision(task.trainable, device):
                    loss, _ = task.loss(task.load(batch[:count]).to(device))
                loss.backward()
                adam.update(loss, 0)

            figures["step"] = _each(step, loop.batch_videos, device)
    return figures


def _make_up(
    files: SplitFiles, captions: list[str], shape: tuple[int, int], loop: XeSettings | RlSettings
) -> None:
    ids = [str(number) for number in range(max(loop.batch_videos, _DECODED_VIDEOS))]
    texts, rng = cycle(captions), np.random.default_rng()
    own = {id: tuple(islice(texts, loop.captions_per_video)) for id in ids}
    save_clips(files.clips, (Clip(id, id, "train", own[id], id) for id in ids))
    rows, times = rng.standard_normal((len(ids), *shape), np.float32), np.arange(shape[0])
    write_features(files.features[0], zip(ids, rows, cycle([times])))
    assert files.entities
    scores = rng.random((len(ids), _ENTITIES), np.float32)
    write_scores(files.entities, list(map(str, range(_ENTITIES))), zip(ids, scores, strict=True))


def _each(work: Callable[[int], object], batch: int, device: torch.device) -> float:
    """The seconds for each item of a batch. Slow work is extrapolated from a smaller one."""
    one = _seconds(lambda: work(1), device)
    count = min(batch, max(2, round(_PATIENCE / one)))
    several = min(_seconds(lambda: work(count), device) for _ in range(3 if one < 0.1 else 1))
    return (several + max(several - one, 0) / max(count - 1, 1) * (batch - count)) / batch


def _seconds(work: Callable[[], object], device: torch.device) -> float:
    clock = time.process_time if device.type == "cpu" else time.perf_counter
    began = clock()
    work()
    torch.zeros((), device=device).item()  # Waits for a GPU.
    return max(clock() - began, 1e-6)
