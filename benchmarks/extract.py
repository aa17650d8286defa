"""Clips to Inception-v4 features, against a plain timm loop and against the fastest CPU runtime.

Networks are loaded, compiled and calibrated before the clock starts, as a job does that once for
thousands of frames. The sides take turns, and each has its best time.
"""

import os
import tempfile
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import av
import numpy as np
import timm
import torch
from torch import Tensor

from benchmarks.measure import Row, real_data, require, seconds
from vidcap.config.features import FeatureSettings, Precision, PretrainedBackboneSettings
from vidcap.features.encoder import VideoEncoder, encode_clips
from vidcap.features.precision import has_units
from vidcap.video.source import BadVideoError

os.environ |= {"OPENVINO_TELEMETRY_OPTOUT": "1", "ORT_DISABLE_TELEMETRY": "1"}

MODEL = "inception_v4.tf_in1k"
FLOPS = 24.5e9  # Of a frame.
FPS, CLIPS, ROUNDS, CALIBRATION_FRAMES = 3, 4, 2, 16
Network = Callable[[Tensor], Tensor]


def settings(precision: Precision, frames: int = 50) -> FeatureSettings:
    backbone = PretrainedBackboneSettings(name="timm", model=MODEL)
    return FeatureSettings(backbone=backbone, fps=FPS, frames=frames, precision=precision)


def ours(encoder: VideoEncoder, videos: Sequence[Path]) -> Tensor:
    """Frames are compressed and read back, as the pipeline's are."""
    rows = []
    for result in encode_clips({"": encoder}, videos):
        if isinstance(result, BadVideoError):
            raise result
        rows.append(result.sets[""][0])
    return torch.from_numpy(np.concatenate(rows))


class Plain:
    """PyAV, PIL and timm, a batch a video. Only the frames that it uses are converted."""

    def __init__(self, frames: int = 50) -> None:
        self.frames = frames
        self.model = timm.create_model(MODEL, pretrained=True, num_classes=0).eval()
        config = timm.data.resolve_model_data_config(self.model)
        self.transform = timm.data.create_transform(**config)

    def pixels(self, video: Path) -> Tensor:
        with av.open(video) as container:
            rate = float(container.streams.video[0].average_rate or 25)
            wanted = {int((k / FPS + 0.002) * rate) for k in range(self.frames)}
            decoded: Any = enumerate(container.decode(video=0))
            return torch.stack([self.transform(f.to_image()) for i, f in decoded if i in wanted])

    @torch.no_grad()
    def __call__(self, videos: Sequence[Path], network: Network | None = None) -> Tensor:
        return torch.cat([(network or self.model)(self.pixels(video)) for video in videos])


def centred_cosine(rows: Tensor, exact: Tensor) -> float:
    """The mean row is taken off, since it would flatter any two sets of features."""
    return torch.cosine_similarity(rows - exact.mean(0), exact - exact.mean(0)).mean().item()


def onnx_runtime(exported: Path, calibration: list[Any] | None) -> Network:
    import onnxruntime
    from onnxruntime.quantization import QuantType, quantize_static

    if calibration:
        inputs = ({"pixels": each} for each in calibration)
        reader = SimpleNamespace(get_next=lambda: next(inputs, None))
        whole, exported = exported, exported.with_name("int8.onnx")
        quantize_static(whole, exported, reader, per_channel=True, activation_type=QuantType.QUInt8)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(exported, options)
    return _a_frame_a_thread(lambda frame: session.run(None, {"pixels": frame})[0])


def openvino(exported: Path, calibration: list[Any] | None, arithmetic: str = "f32") -> Network:
    import nncf
    import openvino

    model = openvino.Core().read_model(exported)
    if calibration:
        model = nncf.quantize(model, nncf.Dataset(calibration), subset_size=len(calibration))
    options = {"NUM_STREAMS": torch.get_num_threads(), "INFERENCE_PRECISION_HINT": arithmetic}
    compiled = openvino.compile_model(model, "CPU", options)
    requests = [compiled.create_infer_request() for _ in range(torch.get_num_threads())]

    def infer(frame: Any) -> Any:
        request = requests.pop()
        row = request.infer(frame)[0]
        requests.append(request)
        return row

    return _a_frame_a_thread(infer)


def _a_frame_a_thread(infer: Callable[[Any], Any]) -> Network:
    def network(pixels: Tensor) -> Tensor:
        with ThreadPoolExecutor(torch.get_num_threads()) as pool:
            return torch.from_numpy(np.concatenate(list(pool.map(infer, pixels[:, None].numpy()))))

    return network


def run() -> list[Row]:
    if (data := real_data()) is None:
        return []
    videos = sorted((data / "msvd" / "videos").glob("*.avi"))
    timed, plain = videos[:CLIPS], Plain()
    calibration = [plain.pixels(video)[:1].numpy() for video in videos[-CALIBRATION_FRAMES:]]
    sides: dict[tuple[str, str], Callable[[], Tensor]] = {
        ("timm", "float32"): partial(plain, timed)
    }
    with tempfile.TemporaryDirectory() as scratch:
        exported, example = Path(scratch, "float32.onnx"), torch.from_numpy(calibration[0])
        torch.onnx.export(plain.model, (example,), exported, input_names=["pixels"], dynamo=False)
        precisions: dict[Precision, list[Any] | None] = {"float32": None, "int8": calibration}
        for precision, frames in precisions.items():
            for name, runtime in (("ONNX Runtime", onnx_runtime), ("OpenVINO", openvino)):
                sides[name, precision] = partial(plain, timed, runtime(exported, frames))
        sides["ours", "float32"] = partial(ours, VideoEncoder(settings("float32"), "cpu"), timed)
        if half := has_units("bfloat16", torch.device("cpu")):  # ONNX Runtime has no such kernels.
            encoder = VideoEncoder(settings("bfloat16"), "cpu")
            sides["ours", "bfloat16"] = partial(ours, encoder, timed)
            sides["OpenVINO", "bfloat16"] = partial(plain, timed, openvino(exported, None, "bf16"))

    rows: dict[tuple[str, str], Tensor] = {}
    rates = dict.fromkeys(sides, 0.0)
    for side in [*sides] * ROUNDS:
        taken = seconds(lambda: rows.update({side: sides[side]()}))  # noqa: B023
        rates[side] = max(rates[side], len(rows[side]) / taken)
    require(len({len(each) for each in rows.values()}) == 1, "they took different frames")
    cosine = centred_cosine(rows["ours", "float32"], rows["timm", "float32"])
    require(cosine >= 0.97, f"their features' centred cosine is {cosine:.3f}")

    def against_runtimes(row: str, precision: str, *noted: str) -> Row:
        best = max(
            rate for (name, its), rate in rates.items() if its == precision and name != "ours"
        )
        note = "; ".join(
            f"{name} in {its}: {rate:.1f}, with a centred cosine of "
            f"{centred_cosine(rows[name, its], rows[name, 'float32']):.3f} with its float32"
            for (name, its), rate in rates.items()
            if its in (precision, *noted) and name != "timm"
        )
        return Row(row, rates["ours", precision], best, "frames/s", note=note)

    rate = rates["ours", "float32"]
    note = f"{len(rows['timm', 'float32'])} frames; a centred cosine of {cosine:.3f}"
    return [
        Row("extract", rate, rates["timm", "float32"], "frames/s", rate * FLOPS, note),
        against_runtimes("extract_runtime", "float32", "int8"),
        *([against_runtimes("extract_runtime_bfloat16", "bfloat16")] if half else []),
    ]
