import os
import subprocess
import sys

import numpy as np
import pytest
import torch
import transformers as hf

from tests.features.plugins import plugin
from tests.video.synthetic import scene
from vidcap.config.features import FeatureSettings
from vidcap.errors import VidcapError
from vidcap.features.encoder import VideoEncoder

FRAMES = [scene(seed, 1)[0] for seed in range(4)]


@pytest.fixture(scope="module")
def vit(tmp_path_factory):
    folder = tmp_path_factory.mktemp("vit")
    torch.manual_seed(0)
    sizes = {"hidden_size": 64, "intermediate_size": 64, "image_size": 32, "patch_size": 8}
    config = hf.ViTConfig(**sizes, num_attention_heads=2, num_hidden_layers=2)
    hf.ViTModel(config).save_pretrained(folder)
    hf.ViTImageProcessor(size={"height": 32, "width": 32}).save_pretrained(folder)
    return {"name": "transformers", "model": str(folder)}


def rows(backbone, precision):
    return VideoEncoder(FeatureSettings(backbone=backbone, precision=precision), "cpu")(FRAMES)[0]


def give_units(monkeypatch, bfloat16, int8):
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: bfloat16)
    monkeypatch.setattr(torch.cpu, "_is_avx2_supported", lambda: int8)


@pytest.mark.parametrize("precision", ["bfloat16", "int8"])
def test_a_lower_precision_is_near_but_not_the_same(vit, precision, monkeypatch, caplog):
    give_units(monkeypatch, False, False)
    exact, rough = rows(vit, "float32"), rows(vit, precision)
    assert rough.dtype == np.float32
    assert 1e-5 < np.linalg.norm(rough - exact) / np.linalg.norm(exact) < 0.02
    assert f"no units for {precision}" in caplog.text


@pytest.mark.parametrize(
    ("units", "expected"),
    [((True, True), "int8"), ((True, False), "bfloat16"), ((False, False), "float32")],
)
def test_auto_goes_by_the_units(vit, monkeypatch, units, expected):
    give_units(monkeypatch, *units)
    assert np.array_equal(rows(vit, "auto"), rows(vit, expected))


_LARGEST_SUMS = """
import torch
from vidcap.features.int8 import Int8Product
torch.cpu._is_vnni_supported = torch.cpu._is_avx512_bf16_supported = lambda: False
layer = torch.nn.Linear(32, 32, bias=False).requires_grad_(False)
layer.weight.copy_(torch.eye(32))  # Rotated, every weight and every input is the largest.
print(Int8Product(layer)(torch.eye(32)).sub(torch.eye(32)).abs().max().item())
"""


def test_int8_does_not_overflow_without_vnni():
    environment = os.environ | {"ONEDNN_MAX_CPU_ISA": "AVX2"}
    error = subprocess.check_output([sys.executable, "-c", _LARGEST_SUMS], env=environment)
    assert float(error) < 0.02


def test_the_first_releases_features_keep_their_key(vit):
    settings = FeatureSettings(backbone=vit)
    assert settings.model_dump().keys() == {
        "backbone",
        "path",
        "width",
        "fps",
        "frames",
        "sampling",
    }
    assert FeatureSettings(backbone=vit, precision="int8").model_dump()["precision"] == "int8"


def test_int8_needs_linear_layers():
    with pytest.raises(VidcapError, match="is for linear layers"):
        VideoEncoder(plugin("Numbers", precision="int8"), "cpu")
