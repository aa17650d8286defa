"""One suite for every architecture, and for a user's own."""

import pytest
import torch
from torch import nn

from docs.examples.mean_gru import MeanGru
from tests.training.toy import ARCHITECTURES, small
from vidcap.config.training import DecodingSettings
from vidcap.decoding.beam import beam_search
from vidcap.decoding.decoder import Mixture
from vidcap.models.inputs import moved
from vidcap.models.memory import Memory
from vidcap.training.conformance import CAPTIONS, Nonconforming, check_captioner, example
from vidcap.training.task import cross_entropy

NAMES = [*ARCHITECTURES, "docs.examples.mean_gru:MeanGru"]


@pytest.mark.parametrize("name", NAMES)
def test_every_property(name):
    check_captioner(small(name, layers=2))


@pytest.mark.parametrize("name", NAMES)
def test_common_options(name):
    check_captioner(small(name, tied_embeddings=True, standardize=True))


@pytest.mark.parametrize("name", NAMES)
def test_nothing_is_made_on_the_host_or_read_back(name):
    """A meta tensor has no values, so any step that would wait for a GPU raises."""
    meta = torch.device("meta")
    model, inputs = example(small(name, standardize=True, max_length=3))
    network = model.network.to(meta).train()
    memory = model.encode(moved(inputs, meta))
    (cross_entropy(model, memory, CAPTIONS) + model.roll_out(memory, 2).log_probs.sum()).backward()
    assert all(parameter.grad.is_meta for parameter in network.parameters())
    pair = Mixture([model.decoder(memory), model.decoder(memory)])
    assert beam_search(pair, DecodingSettings(beam=2)).tokens.is_meta


@pytest.mark.parametrize("name", NAMES)
def test_bfloat16_gives_nearly_the_same_gradients(name, monkeypatch):
    def gradient(mixed):
        model, inputs = example(small(name))
        with torch.autocast("cpu", torch.bfloat16, enabled=mixed):
            memory = model.encode(inputs)
            loss = cross_entropy(model, memory, CAPTIONS)
            loss = loss + 0 * model.roll_out(memory, 2).log_probs.sum()
        loss.backward()
        return torch.cat([parameter.grad.flatten() for parameter in model.network.parameters()])

    monkeypatch.setattr(torch.backends.mkldnn, "enabled", False)  # Its bfloat16 needs a new CPU.
    assert torch.cosine_similarity(gradient(True), gradient(False), dim=0) > 0.99


class SeesPadding(MeanGru):
    def encode(self, inputs):
        return Memory({"video": self.first(inputs["features"].values.mean(dim=1))})


class Blind(MeanGru):
    def start(self, memory):
        return {"hidden": 0 * memory.each("video")}


class NoDropout(MeanGru):
    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.dropout = nn.Identity()


class DeadLayer(MeanGru):
    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.unused = nn.Linear(2, 2)


class OtherForward(MeanGru):
    def forward(self, memory, captions):
        return self.unroll(self.step, memory, captions, captions.targets)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("SeesPadding", "padding"),
        ("Blind", "must change the states"),
        ("NoDropout", "Dropout"),
        ("DeadLayer", "finite gradient"),
        ("OtherForward", "teacher-forced"),
    ],
)
def test_the_suite_catches(name, message):
    with pytest.raises(Nonconforming, match=message):
        check_captioner(small(f"{__name__}:{name}"))
