"""Each network on the device, in the precision that it has there, against the CPU in float32."""

import numpy as np
import pytest
import torch
from safetensors.torch import save_file

from tests.entities.test_tagger import two_class_task
from tests.features import test_backbones as backbones
from tests.metrics.tiny_nli import save_tiny_nli
from tests.models import test_vlm as vlm
from tests.models.tiny_vlm import FAMILIES, save_tiny_vlm
from tests.training.toy import ARCHITECTURES, CPU, small
from vidcap.config.training import DecodingSettings
from vidcap.entailment.cident import BORDERLINE
from vidcap.entailment.nli import NliModel
from vidcap.features.vlm import VlmTower
from vidcap.loop.devices import mixed_precision
from vidcap.models.inputs import moved
from vidcap.models.trained import load_model
from vidcap.training.conformance import CAPTIONS, example
from vidcap.training.data import SplitData
from vidcap.training.task import cross_entropy

pytestmark = pytest.mark.slow


def step(network, loss, device):
    """The loss and the gradient, as the loop computes them."""
    network.to(device).train()  # cuDNN has no gradients in evaluation mode.
    for layer in network.modules():
        if isinstance(layer, torch.nn.Dropout):
            layer.p = 0
    with mixed_precision(network, device):
        value = loss()
    value.backward()
    gradients = [each.grad.flatten() for each in network.parameters()]
    return value.item(), torch.cat(gradients).cpu()


def captioning_step(model, inputs, captions, device):
    def loss():
        return cross_entropy(model, model.encode(moved(inputs, device)), captions)

    return step(model.network, loss, device)


def assert_agree(ours, expected):
    assert ours[0] == pytest.approx(expected[0], rel=0.02)
    assert (ours[1] - expected[1]).norm() < 0.15 * expected[1].norm()


@pytest.mark.parametrize("name", ARCHITECTURES)
def test_a_captioners_loss_and_gradient(device, name):
    settings = small(name, dropout=0, encoder_dropout=0)
    assert_agree(*(captioning_step(*example(settings), CAPTIONS, each) for each in (device, CPU)))


@pytest.mark.parametrize("family", FAMILIES)
def test_a_pretrained_models_tower_loss_gradient_and_captions(device, tmp_path, family):
    tower = save_tiny_vlm(tmp_path, family)
    rough = tower | {"precision": "auto" if device != CPU else "bfloat16"}
    exact, ours = vlm.tuned(tower), vlm.tuned(rough, gradient_checkpointing=True)
    inputs = vlm.features(exact)
    with torch.no_grad():
        tokens = VlmTower(ours.settings.tower, device).embed(vlm.VIDEOS[0].to(device))
    assert backbones.close(tokens.float().cpu(), inputs["features"].values[0], 0.05)
    assert_agree(
        captioning_step(ours, inputs, vlm.CAPTIONS, device),
        captioning_step(exact, inputs, vlm.CAPTIONS, CPU),
    )
    with torch.no_grad():
        expected = exact.search(exact.encode(inputs), DecodingSettings(beam=2))
        exact.network.to(device)  # Random weights have near ties, which only float32 keeps.
        memory = exact.encode(moved(inputs, device))
        found = exact.search(memory, DecodingSettings(beam=2))
        assert [len(own) for own in exact.sample(memory, 4)] == [4, 4, 4]
    assert [own[0].tokens for own in found] == [own[0].tokens for own in expected]


def test_the_taggers_small_gradients_survive(device):
    def small_step(where):
        torch.manual_seed(0)
        task, batch = two_class_task(where)
        # As with thousands of entities. In float16 such gradients would be zero.
        step(task.model, lambda: 1e-7 * task.loss(batch)[0], where)
        return task.model.forwards.weight_ih_l0.grad.cpu()

    assert backbones.close(small_step(device), small_step(CPU), 0.15)


@torch.no_grad()
def test_a_trained_model_writes_the_same_captions(device, toy, half_trained):
    def captions(where):
        model = load_model(half_trained, where)
        data = SplitData(toy.test, model.settings, "test")
        memory = model.encode(moved(data.inputs.read(data.ids), where))
        return np.array([own[0].caption for own in model.search(memory, DecodingSettings())])

    assert np.mean(captions(device) == captions(CPU)) >= 0.95


@pytest.mark.parametrize("kind", ["roberta", "electra"])
def test_entailment_differs_by_less_than_its_borderline(device, tmp_path, kind):
    pairs = [("a dog runs", "dog"), ("a man", "a dog runs"), ("dog", "man")]
    models = (NliModel(save_tiny_nli(tmp_path, kind), each) for each in (device, CPU))
    np.testing.assert_allclose(*(each.log_odds(pairs) for each in models), atol=BORDERLINE)


@pytest.mark.parametrize("name", ["test_resnet.r160_in1k", "test_vit"])
def test_a_backbones_features(device, tmp_path, name):
    model = backbones.trained_timm(name)
    save_file(model.state_dict(), weights := tmp_path / "weights.safetensors")
    found = backbones.features("timm", name, device, weights=str(weights))
    assert backbones.close(found.cpu(), backbones.plain_timm(model), 0.02)
