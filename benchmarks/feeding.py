"""How busy captioning would keep a GPU, with a stand-in that sleeps for a known time.

The clips are real, and are decoded and prepared as for `pretrained`. The stand-in is made a quarter
faster than one thread could feed it, so the rows show overlap, and not how fast decoding is.
It does one thing at a time: a tower's batch, or captions.
"""

import threading
import time
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import cycle, islice
from typing import Any, ClassVar
from unittest.mock import patch

import torch
from torch import Tensor
from torchvision.transforms.v2.functional import InterpolationMode, resize

from benchmarks.measure import Row, real_data
from vidcap.captioning.captioner import VideoCaptioner
from vidcap.captioning.on_features import SystemDescriber
from vidcap.config.features import FeatureSettings
from vidcap.config.training import DecodingSettings
from vidcap.features.backbone import ImageBackbone
from vidcap.systems.system import ClipFeatures, Description

CLIPS, FRAMES, SIZE = 640, 2, 512
DEMAND = 1.25


class Device:
    seconds_a_piece: ClassVar[float] = 0
    busy: ClassVar[list[tuple[float, float]]] = []
    _lock = threading.Lock()

    @classmethod
    def work(cls, pieces: float) -> None:
        with cls._lock:
            began = time.perf_counter()
            time.sleep(pieces * cls.seconds_a_piece)
            cls.busy.append((began, time.perf_counter()))


class Tower(ImageBackbone):
    """Half of the device's work."""

    def prepare(self, image: Tensor) -> Tensor:
        return resize(image, [SIZE] * 2, InterpolationMode.BICUBIC)  # type: ignore[no-any-return]

    def embed(self, inputs: Tensor) -> Tensor:
        Device.work(len(inputs) / FRAMES / 2)
        return torch.zeros(len(inputs), 1)


class Writer:
    def describe(self, batch: Sequence[ClipFeatures], _: object) -> list[Description]:
        Device.work(len(batch) / 2)
        return [Description(None, None, [(str(id(clip)), 0)], []) for clip in batch]


def run() -> list[Row]:
    cpu_autocast = partial(torch.autocast, "cpu")  # Tensors go to the device that holds none.
    with (
        patch("vidcap.captioning.on_features.choose_device", lambda _: torch.device("meta")),
        patch("torch.autocast", lambda _, *rest: cpu_autocast(*rest)),
    ):
        return list(_rows())


def _rows() -> Iterator[Row]:
    if (data := real_data()) is None:
        print("feeding is left out: it needs MSVD's clips in VIDCAP_TEST_DATA.")
        return
    videos = sorted(data.glob("msvd/videos/*"))
    frames = FeatureSettings(
        backbone=f"{__name__}:Tower", frames=FRAMES, sampling="even", seek=True, short_side=SIZE
    )
    writer: Any = Writer()
    describer = SystemDescriber(writer, {"": frames}, DecodingSettings(), "cuda")
    captioner = VideoCaptioner(describer)
    for name, shots, count in [("gpu_busy", False, CLIPS), ("gpu_busy_shots", True, CLIPS // 2)]:
        Device.seconds_a_piece, began = 0, time.process_time()
        pieces = len(list(captioner.stream(videos * 2, shots=shots)))
        Device.seconds_a_piece = (time.process_time() - began) / pieces / DEMAND
        Device.busy.clear()
        for _ in captioner.stream(islice(cycle(videos), count), shots=shots):
            pass
        busy = sum(end - start for start, end in Device.busy)
        share = busy / (Device.busy[-1][1] - Device.busy[0][0])
        note = (
            f"a device of {1 / Device.seconds_a_piece:.0f} pieces/s; {describer.decoders} decoders"
        )
        yield Row(name, share, 1, "share of the time", note=note)
