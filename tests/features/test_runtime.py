"""timm's networks, compiled for the CPU."""

import subprocess
import sys

import numpy as np
import pytest
import torch

from tests.features.test_backbones import trained_timm
from tests.metrics.tiny_siglip import save_tiny_siglip
from tests.video.synthetic import scene
from vidcap.config.features import FeatureSettings
from vidcap.features import runtime
from vidcap.features.encoder import VideoEncoder

FRAMES = [scene(seed, 1)[0] for seed in range(11)]  # More than a batch.


def encoder(folder, name, precision="float32"):
    torch.save(trained_timm(name).state_dict(), folder / "w.pth")
    backbone = {"name": "timm", "model": name, "weights": str(folder / "w.pth")}
    return VideoEncoder(FeatureSettings(backbone=backbone, precision=precision), "cpu")


@pytest.mark.parametrize(
    ("name", "precision", "most"),
    [
        ("test_resnet", "float32", 1e-4),
        ("test_vit", "float32", 1e-4),
        ("test_resnet", "bfloat16", 0.03),
    ],
)
def test_it_gives_pytorchs_rows(tmp_path, monkeypatch, name, precision, most):
    compiled = encoder(tmp_path, name, precision)
    assert isinstance(compiled.backbone.network, runtime.Compiled)
    monkeypatch.setattr(runtime, "is_installed", lambda: False)
    rows, expected = compiled(FRAMES)[0], encoder(tmp_path, name)(FRAMES)[0]
    errors = np.linalg.norm(rows - expected, axis=1) / np.linalg.norm(expected, axis=1)
    assert errors.max() < most
    assert np.array_equal(compiled(FRAMES[3:5])[0], rows[3:5])  # Whatever else is in the batch.


def test_what_cannot_be_compiled_runs_in_pytorch(tmp_path, monkeypatch, caplog):
    def refuse(*_):
        raise RuntimeError("no such layer")

    monkeypatch.setattr(runtime.Compiled, "traced", refuse)
    assert len(encoder(tmp_path, "test_resnet")(FRAMES)[0]) == len(FRAMES)
    assert "so PyTorch runs it: no such layer" in caplog.text


def test_it_reports_nothing_to_its_makers(tmp_path):
    program = """
import sys, torch
from openvino_telemetry import Telemetry
from vidcap.features.runtime import Compiled
Telemetry.send_event = lambda self, *_, **__: self.consent and sys.exit("it would report")
Compiled.traced(torch.nn.Flatten(), (8, 8), False)
"""
    environment = {"HOME": str(tmp_path), "PYTHONPATH": ":".join(sys.path)}
    subprocess.run([sys.executable, "-c", program], env=environment, check=True)


@pytest.mark.skipif(not torch.cpu._is_vnni_supported(), reason="needs a CPU with VNNI")
def test_siglip_in_int8_is_near_float32_and_does_not_depend_on_its_batch(tmp_path):
    folder = save_tiny_siglip(tmp_path / "siglip", hidden_size=32, intermediate_size=64)
    backbone = {"name": "transformers", "model": str(folder)}
    rough, exact = (
        VideoEncoder(FeatureSettings(backbone=backbone, precision=precision), "cpu")
        for precision in ("int8", "float32")
    )
    assert isinstance(rough.backbone.model.encoder.forward, runtime._Int8Encoder)
    rows, expected = rough(FRAMES)[0], exact(FRAMES)[0]
    assert 0 < np.linalg.norm(rows - expected) < 0.03 * np.linalg.norm(expected)
    assert np.array_equal(rough(FRAMES[2:4])[0], rows[2:4])
