"""What bfloat16 and int8 gain on float32, and what they cost, where the CPU has units for them."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from benchmarks.measure import Row, real_data, seconds
from benchmarks.vlm import CAPTIONS, CPU, FRAMES, TOWER, VIDEOS
from vidcap.config.captioners import VlmSettings
from vidcap.config.features import FeatureSettings, Precision, TransformersSettings
from vidcap.corpus.clips import Clip
from vidcap.corpus.read import read_corpus
from vidcap.features.encoder import VideoEncoder
from vidcap.features.precision import has_units
from vidcap.loop.masked import pad
from vidcap.models.vlm import Vlm

SIGLIP = TransformersSettings(name="transformers", model="google/siglip-base-patch16-224")
LOWER: tuple[Precision, ...] = ("bfloat16", "int8")
CLIPS = 8


class Measured(NamedTuple):
    rates: dict[str, float]  # Videos a second, by stage.
    siglip: Tensor  # (frames, width), less their mean, which would flatter a cosine
    log_probs: Tensor  # Of every token of the references.


def run() -> list[Row]:
    lower = [each for each in LOWER if has_units(each, CPU)]
    if (data := real_data()) is None or not lower:
        print("precision is left out: it needs VIDCAP_TEST_DATA, and units for bfloat16 or int8.")
        return []
    clips = read_corpus([data / "msrvtt800" / "videodatainfo.json"]).split("train")[:CLIPS]
    measure = partial(_measure, clips, [data / "msrvtt800/videos" / f"{c.id}.mp4" for c in clips])
    exact, rows = measure("float32"), []
    for precision in lower:
        found = measure(precision)
        cosine = torch.cosine_similarity(found.siglip, exact.siglip).mean()
        moved = (found.log_probs - exact.log_probs).abs().mean()
        notes = {
            "siglip": f"a centred cosine of {cosine:.4f} with float32",
            "vlm_tower": TOWER.model,
            "vlm_step": f"a loss of {-found.log_probs.mean():.3f} a token against "
            f"{-exact.log_probs.mean():.3f}; a token's moves by {moved:.3f}",
        }
        rows += [
            Row(f"{name}_{precision}", found.rates[name], exact.rates[name], "videos/s", note=note)
            for name, note in notes.items()
        ]
    return rows


def _measure(clips: Sequence[Clip], videos: Sequence[Path], precision: Precision) -> Measured:
    tower = TOWER.model_copy(update={"precision": precision})
    alike: dict[str, Any] = {"frames": FRAMES, "sampling": "even", "seek": True}
    siglip, siglip_rate = _encode(
        FeatureSettings(backbone=SIGLIP, precision=precision, **alike), videos
    )
    visual, tower_rate = _encode(FeatureSettings(backbone=tower, **alike), videos)

    model, log_probs = Vlm(VlmSettings(name="vlm", tower=tower)), list[Tensor]()

    def steps() -> None:
        log_probs.clear()
        for first in range(0, len(clips), VIDEOS):
            memory = model.encode({"features": pad(visual[first : first + VIDEOS])})
            found = model.log_probs(memory, [c.captions[:CAPTIONS] for c in clips[first:][:VIDEOS]])
            found.values.sum().backward()
            log_probs.append(found.values[found.mask].detach())

    step_rate = len(clips) / seconds(steps, repeats=2)
    frames = torch.from_numpy(np.concatenate(siglip)).float()
    rates = {"siglip": siglip_rate, "vlm_tower": tower_rate, "vlm_step": step_rate}
    return Measured(rates, frames - frames.mean(dim=0), torch.cat(log_probs))


def _encode(settings: FeatureSettings, videos: Sequence[Path]) -> tuple[list[Any], float]:
    encoder, rows = VideoEncoder(settings, CPU), list[Any]()
    encoder(videos[0])
    taken = seconds(lambda: rows.extend(encoder(video)[0] for video in videos))
    return rows, len(videos) / taken
