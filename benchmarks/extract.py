"""Native-rate clips to stored Inception-v4 features, against a plain PyAV, PIL and timm loop.

Speed does not depend on the weights, so both sides share random ones. Agreement does, so it is
checked with the pretrained ResNet-50.
"""

import tempfile
from pathlib import Path
from typing import Any

import av
import h5py
import numpy as np
import timm
import torch
from safetensors.torch import save_file
from torch.utils.flop_counter import FlopCounterMode

from benchmarks.measure import Row, real_data, require, seconds
from vidcap.config.features import FeatureSettings
from vidcap.features.extract import extract_features, gather_features
from vidcap.features.file import FeatureFile
from vidcap.files.digests import file_digest
from vidcap.video.source import Source
from vidcap.video.store import decode_videos

FPS = 3
TIMED, CHECKED = "inception_v4.tf_in1k", "resnet50.a1_in1k"


def ours(videos: list[Path], frames: int, backbone: dict[str, str], output: Path) -> None:
    settings = FeatureSettings.model_validate(
        {"backbone": {"name": "timm", **backbone}, "fps": FPS, "frames": frames}
    )
    sources = [Source(path.stem, path, file_digest(path)) for path in videos]
    with tempfile.TemporaryDirectory() as scratch:
        decoded, store = Path(scratch, "frames"), Path(scratch, "features")
        decode_videos(sources, decoded, FPS)
        extract_features(sources, decoded, store, settings, "cpu")
        gather_features({source.id: source.key for source in sources}, store, output)


def plain(videos: list[Path], frames: int, model: Any, output: Path) -> None:
    """One batch a video. Only the frames that it uses are converted."""
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
    model.eval().reset_classifier(0)
    with h5py.File(output, "w") as file, torch.no_grad():
        for path in videos:
            with av.open(path) as container:
                rate = float(container.streams.video[0].average_rate or 25)
                wanted = {int((k / FPS + 0.002) * rate) for k in range(frames)}
                decoded: Any = enumerate(container.decode(video=0))
                images = [transform(frame.to_image()) for i, frame in decoded if i in wanted]
            file[path.stem] = model(torch.stack(images)).numpy()


def agreement(videos: list[Path], frames: int, folder: Path) -> float:
    """The mean cosine of the two sides' ResNet-50 features, once the mean feature is taken off."""
    ours(videos, frames, {"model": CHECKED}, folder / "a.h5")
    plain(videos, frames, timm.create_model(CHECKED, pretrained=True), folder / "b.h5")
    stored = FeatureFile(folder / "a.h5")
    with h5py.File(folder / "b.h5") as file:
        pairs = [(stored.read(id), file[id][:]) for id in stored.ids]
    require(all(a.shape == b.shape for a, b in pairs), "they took different numbers of frames")
    a, b = (torch.from_numpy(np.concatenate(side)) for side in zip(*pairs, strict=True))
    return torch.cosine_similarity(a - b.mean(0), b - b.mean(0)).mean().item()


def flops_per_frame() -> int:
    with torch.device("meta"), FlopCounterMode(display=False) as counter:
        timm.create_model(TIMED, num_classes=0).eval()(torch.empty(1, 3, 299, 299))
    return int(counter.get_total_flops())


def run(clips: int = 28, frames: int = 50) -> list[Row]:
    data = real_data()
    if data is None:
        return []
    videos = sorted((data / "msvd" / "videos").glob("*.avi"))[:clips]
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        cosine = agreement(videos, frames, folder)
        require(cosine >= 0.98, f"the mean cosine of ResNet-50 features is {cosine:.3f}")

        torch.manual_seed(0)
        weights = str(folder / "weights.safetensors")
        save_file(timm.create_model(TIMED).state_dict(), weights)

        def baseline() -> None:  # Both sides pay for loading the model.
            model = timm.create_model(TIMED, checkpoint_path=weights)
            plain(videos, frames, model, folder / "plain.h5")

        backbone = {"model": TIMED, "weights": weights}
        our_time = seconds(lambda: ours(videos, frames, backbone, folder / "ours.h5"))
        plain_time = seconds(baseline)
        stored = FeatureFile(folder / "ours.h5")
        count = sum(len(stored.times(id)) for id in stored.ids)
    rate = count / our_time
    note = f"{len(videos)} clips, {count} frames; ResNet-50 cosine {cosine:.3f}"
    return [Row("extract", rate, count / plain_time, "frames/s", rate * flops_per_frame(), note)]
