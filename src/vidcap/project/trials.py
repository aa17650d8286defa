"""Short trials of a run's work, each in a process of its own. Figures are seconds, or bytes.

On a CPU they count the time of one core, whatever else is running. `load` is before any work.
"""

import math
import time
from collections.abc import Callable
from dataclasses import replace
from itertools import cycle, islice, permutations
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import torch

from vidcap.config.features import FeatureSettings
from vidcap.config.rewards import EntailmentSettings
from vidcap.config.systems import SystemSettings
from vidcap.corpus.clips import Clip, save_clips
from vidcap.corpus.demo import render_demo
from vidcap.entities.scores import write_scores
from vidcap.features.file import write_features
from vidcap.files.devices import choose_device
from vidcap.files.packs import Store
from vidcap.loop.devices import flushed_denormals, mixed_precision
from vidcap.loop.optimizer import Adam
from vidcap.models.inputs import moved
from vidcap.models.model import TrainingData
from vidcap.models.trained import model_class
from vidcap.text.vocabulary import Vocabulary
from vidcap.training.data import SplitData, SplitFiles
from vidcap.training.rl import RlTask
from vidcap.training.xe import XeTask
from vidcap.video.reader import duration
from vidcap.video.source import Source
from vidcap.video.store import FRAMES, decode_videos

Figures = dict[str, float]


class Trial:
    def __init__(self, folder: Path, device: torch.device) -> None:
        self._folder, self._device = folder, device

    @classmethod
    def run(cls, name: str, device: str, *arguments: object) -> Figures:
        torch.set_num_threads(1)
        on = choose_device(device)
        with TemporaryDirectory() as folder, flushed_denormals():
            figures: Figures = getattr(cls(Path(folder), on), name)(*arguments)
        return figures | {"on_gpu": on.type != "cpu"}

    def frames(self, sources: list[Source], fps: float) -> Figures:
        parts, scale = self._beginnings(sources, fps)
        seconds = self._seconds(lambda: decode_videos(parts, self._folder / "frames", fps))
        size = sum(file.stat().st_size for file in self._folder.glob("frames/*"))
        return {"clip": scale * seconds / len(parts), "bytes": scale * size / len(parts)}

    def features(self, sources: list[Source], settings: FeatureSettings) -> Figures:
        from vidcap.features.encoder import VideoEncoder

        encoder, store = VideoEncoder(settings, self._device), None
        parts, scale = self._beginnings(sources, settings.fps)
        rows, width = encoder(parts[0].path, parts[0].start, parts[0].end)[0].shape
        load, scale = time.process_time(), min(scale, (settings.frames or math.inf) / rows)
        if not settings.streams:
            decode_videos(parts, self._folder / "frames", settings.fps)
            store = Store(self._folder / "frames", FRAMES)
        clip = self._each(lambda n: list(encoder.encode_all(parts[:n], store)), len(parts))
        return {"load": load, "clip": scale * clip, "rows": round(scale * rows), "width": width}

    def entailment(self, captions: list[str], nli: EntailmentSettings) -> Figures:
        from vidcap.entailment.cident import Entailment

        judge = Entailment(nli, self._device)
        pairs = cycle(permutations(dict.fromkeys(captions[:60]), 2))  # None is asked twice.

        def judging(count: int) -> None:
            asked = list(islice(pairs, count))
            judge.entailed([each for each, _ in asked], [[other] for _, other in asked], nli.beta)

        def labelling(count: int) -> None:
            """With no rough first pass."""
            judge.probabilities(*zip(*islice(pairs, count), strict=True))

        judging(1)
        load = time.process_time()
        return {"load": load, "pair": self._each(judging, 96), "label": self._each(labelling, 96)}

    def captioner(self, captions: list[str], system: SystemSettings, shape: list[int]) -> Figures:
        """For a video in a step of training, in beam search, and for one sample of it."""
        settings, loop, device = system.captioner, system.rl or system.xe, self._device
        assert settings and loop
        data = SplitData(self._made_up(captions, shape, loop), settings, "training")
        vocabulary = Vocabulary.build(captions, system.text)
        model = model_class(settings.name).create(
            settings, TrainingData(data.inputs, data.references, vocabulary)
        )
        model.network.to(device).eval()

        @torch.no_grad()
        def memory(count: int) -> Any:
            return model.encode(moved(data.inputs.read(data.ids[:count]), device))

        figures = {
            "load": time.process_time(),
            "bytes": sum(weight.nbytes for weight in model.network.parameters()),
            "search": self._each(lambda n: model.search(memory(n), system.decoding), 16),
            "sample": self._each(lambda n: model.sample(memory(n), 16), 16) / 16,
        }
        kind: Any = RlTask if system.rl else XeTask
        task = kind(model, data, data, loop)
        adam = Adam(task.parameter_groups(), loop, device)
        batch = task.plan_epoch(np.random.default_rng())[0]
        task.trainable.to(device).train()

        def step(count: int) -> None:
            with mixed_precision(task.trainable, device):
                loss, _ = task.loss(task.load(batch[:count]).to(device))
            loss.backward()
            adam.update(loss, 0)

        return figures | {"step": self._each(step, loop.batch_videos)}

    def _beginnings(self, sources: list[Source], fps: float) -> tuple[list[Source], float]:
        """The first 20 s of each clip, and how many times longer the clips are."""
        if not sources:  # A synthetic dataset has no files before its run.
            render_demo(self._folder, 3)
            return [Source(path.stem, path, path.stem) for path in self._folder.glob("videos/*")], 1
        lengths = [duration(each.path, each.end, fps) - (each.start or 0) for each in sources]
        parts = [
            replace(s, end=(s.start or 0) + min(n, 20))
            for s, n in zip(sources, lengths, strict=True)
        ]
        return parts, sum(lengths) / sum(min(length, 20) for length in lengths)

    def _made_up(self, captions: list[str], shape: list[int], loop: Any) -> SplitFiles:
        """Real captions, with features and entity scores that are only of the real shape."""
        clips, features, scores = (self._folder / name for name in ("clips", "features", "scores"))
        ids, texts = list(map(str, range(max(loop.batch_videos, 16)))), cycle(captions)
        own = {id: tuple(islice(texts, loop.captions_per_video)) for id in ids}
        save_clips(clips, (Clip(id, id, "train", own[id], id) for id in ids))
        random = np.random.default_rng().random
        write_features(features, ((id, random(shape), np.arange(shape[0])) for id in ids))
        write_scores(scores, list(map(str, range(500))), ((id, random(500, "f4")) for id in ids))
        return SplitFiles(clips, [features], scores)

    def _each(self, work: Callable[[int], object], batch: int) -> float:
        """For each item of a batch. Work that would take over 6 s is judged by a smaller one."""
        one = self._seconds(lambda: work(1))
        count = min(batch, max(2, round(6 / one)))
        several = min(self._seconds(lambda: work(count)) for _ in range(3 if one < 0.1 else 1))
        return (several + max(several - one, 0) / max(count - 1, 1) * (batch - count)) / batch

    def _seconds(self, work: Callable[[], object]) -> float:
        clock = time.process_time if self._device.type == "cpu" else time.perf_counter
        began = clock()
        work()
        torch.zeros((), device=self._device).item()  # Waits for a GPU.
        return max(clock() - began, 1e-6)
