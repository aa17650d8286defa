"""The tuned models against the papers' equations, written with PyTorch's own layers."""

import numpy as np
import pytest
import torch
from pydantic import ValidationError
from torch import nn

from benchmarks.plain import PlainCaptioner, renamed
from tests.training.toy import small
from vidcap.config.captioners import CAPTIONERS
from vidcap.config.training import DecodingSettings
from vidcap.decoding.beam import beam_search
from vidcap.decoding.decoder import NO_TOKEN
from vidcap.errors import VidcapError
from vidcap.loop.masked import pad
from vidcap.models.bidirectional import Bidirectional
from vidcap.models.captioner_model import CaptionerModel
from vidcap.models.packed import pack
from vidcap.models.standardize import Standardize
from vidcap.models.transformer import sinusoids
from vidcap.text.vocabulary import END, START
from vidcap.training.conformance import CAPTIONS, example
from vidcap.training.task import cross_entropy


def network(settings):
    model, inputs = example(settings)
    return model.network, inputs


@pytest.fixture
def lstm():
    torch.manual_seed(0)
    settings = small("lstm_attention")
    model = CaptionerModel(settings, example(settings)[0].tokenizer, {"features": 6})
    for parameter in model.network.eval().parameters():  # So that attention and tanh matter.
        nn.init.normal_(parameter, std=0.4)
    return model, pad(list(torch.randn(12, 4, 6).numpy()))


def test_lstm_has_the_plain_loss_and_gradients(lstm):
    model, features = lstm
    features, plain = features.select(slice(3)), PlainCaptioner(model.network).eval()
    ours = cross_entropy(model, model.encode({"features": features}), CAPTIONS)
    videos = [video for video, group in enumerate(CAPTIONS) for _ in group]
    tokens = [[*model.tokenizer.encode(each), END] for group in CAPTIONS for each in group]
    theirs = plain.loss(features.values[videos], tokens)
    torch.testing.assert_close(ours, theirs)
    (ours + theirs).backward()
    gradients = renamed({name: weight.grad for name, weight in model.network.named_parameters()})
    del gradients["decoder.bias_hh"]  # Ours has one bias where PyTorch's cell has two.
    for name, gradient in gradients.items():
        torch.testing.assert_close(gradient, plain.get_parameter(name).grad, atol=1e-4, rtol=1e-3)


@pytest.mark.parametrize("length_penalty", [0, 1])
def test_lstm_has_the_plain_beams(lstm, length_penalty):
    model, features = lstm
    model.network.output_bias.data[END] += length_penalty - 0.5
    settings = DecodingSettings(beam=3, length_penalty=length_penalty)
    best = beam_search(model.decoder(model.encode({"features": features})), settings).tokens[:, 0]
    expected = PlainCaptioner(model.network).eval().beam_search(features.values, settings)
    assert [row[row != NO_TOKEN].tolist() for row in best] == expected
    assert len(set(map(tuple, expected))) > 1


def test_gru_attention_is_section_3_1_1():
    model, inputs = network(small("gru_attention"))
    features, attention = inputs["features"].select(slice(1, 2)), model.attentions["frames"]

    def cell(inward, bias, own):
        layer = nn.GRUCell(inward.shape[1], 32)
        weights = [inward, own.state_gates.weight, bias, own.state_gates.bias]
        layer.load_state_dict(dict(zip(layer.state_dict(), weights, strict=True)))
        return layer

    first = cell(model.word_gates.weight, model.word_gates.bias, model.gru)
    second = cell(attention.value.weight, torch.zeros(96), model.second_gru)
    encodings = model.encoder(model.projection(features.values), features.mask).values[0]
    hidden, expected = model.first_state(encodings.mean(dim=0)).tanh(), []
    for token in torch.tensor([START, 4, 5]):
        query = first(model.embedding(token), hidden)
        energies = attention.energy((attention.key(encodings) + attention.query(query)).tanh())
        hidden = second(energies[:, 0].softmax(dim=0) @ encodings, query)
        expected.append(model.readout(hidden).tanh())
    ours = model(model.read({"features": features}), pack([[[4, 5, END]]]))
    torch.testing.assert_close(ours, torch.stack(expected))


def test_transformer_decoder_is_the_canonical_one():
    model, inputs = network(small("transformer", embedding=32))
    ours, theirs = model.layers[0], nn.TransformerDecoderLayer(32, 2, 48, batch_first=True).eval()
    for kind in ("weight", "bias"):
        query, others = getattr(ours.frame_query, kind), getattr(ours.frame_projection, kind)
        getattr(theirs.multihead_attn, f"in_proj_{kind}").data = torch.cat([query, others])
        getattr(theirs.self_attn, f"in_proj_{kind}").data = getattr(ours.word_projection, kind)
    theirs.self_attn.out_proj, theirs.multihead_attn.out_proj = ours.word_output, ours.frame_output
    theirs.linear1, _, theirs.linear2 = ours.feed_forward

    features = inputs["features"].select(slice(1, 2))
    encodings = model.encoder[0](model.projection(features.values) + sinusoids(torch.arange(5), 32))
    words = model.embedding(torch.tensor([[START, 4, 5]])) * 32**0.5
    causal = nn.Transformer.generate_square_subsequent_mask(3)
    expected = theirs(words + sinusoids(torch.arange(3), 32), encodings, causal)[0]
    found = model(model.read({"features": features}), pack([[[4, 5, END]]]))
    torch.testing.assert_close(found, expected)


def test_bidirectional_equals_a_packed_two_layer_gru():
    torch.manual_seed(0)
    ours, theirs = Bidirectional(nn.GRU, 3, 4, 2), nn.GRU(3, 4, 2, bidirectional=True)
    for name, weight in theirs.named_parameters():
        stem, layer = name.removesuffix("_reverse").rsplit("_l", 1)
        direction = ours.backwards if name.endswith("_reverse") else ours.forwards
        weight.data = getattr(direction[int(layer)], f"{stem}_l0").data
    videos = [torch.randn(rows, 3) for rows in (2, 5)]
    batch = pad([video.numpy() for video in videos])
    for found, video in zip(ours(batch.values, batch.mask), videos, strict=True):
        torch.testing.assert_close(found[: len(video)], theirs(video)[0])


def test_the_defaults_are_the_papers():
    lstm, gru, transformer = map(
        CAPTIONERS.validate, ["lstm_attention", "gru_attention", "transformer"]
    )
    assert (lstm.hidden, lstm.embedding, lstm.projection, lstm.max_length) == (1024, 512, 512, 16)
    assert (gru.hidden, gru.embedding, gru.layers, gru.encoder_dropout) == (256, 200, 2, 0.4)
    assert (transformer.hidden, transformer.layers, transformer.heads) == (1024, 6, 16)
    weights = torch.cat([w.flatten() for w in network(small("lstm_attention"))[0].parameters()])
    assert 0.079 < weights.abs().max() <= 0.08


def test_the_lstm_drops_out_every_connection_that_is_not_recurrent():
    model, inputs = example(small("lstm_attention", embedding=10))
    widths = []
    model.network.dropout.register_forward_hook(lambda _, x, y: widths.append(y.shape[-1]))
    cross_entropy(model, model.encode(inputs), CAPTIONS)
    assert widths == [16, 64, 10, 32]  # Into and out of the encoder, and of the decoder.


def test_tied_embeddings_leave_one_matrix_of_words():
    model, _ = network(small("lstm_attention", tied_embeddings=True))
    matrices = [name for name, w in model.state_dict().items() if w.dim() == 2 and len(w) == 14]
    assert matrices == ["embedding.weight"]


def test_standardize_centres_and_scales_but_spares_a_constant_unit():
    rng = np.random.default_rng(0)
    videos = [np.float32(rng.normal([5, -2, 7], [2, 3, 0], (rows, 3))) for rows in (30, 50)]
    layer = Standardize(3)
    layer.measure(videos)
    scaled = layer(pad(videos))
    rows = scaled.values[scaled.mask]
    np.testing.assert_allclose(rows.mean(dim=0), 0, atol=1e-5)
    np.testing.assert_allclose(rows.std(dim=0, correction=0), [1, 1, 0], atol=1e-5)
    assert not scaled.values[~scaled.mask].any()


@pytest.mark.parametrize("name", ["topk_attention", "joint_attention"])
def test_k_beyond_the_entity_vocabulary_is_refused(name):
    with pytest.raises(VidcapError, match=r"k is 50, .* only 20 entities"):
        CAPTIONERS.create(small(name, k=50), {"features": 4, "entities": 20}, 10)


def test_transformer_settings():
    assert CAPTIONERS.validate({"name": "transformer", "hidden": 64}).embedding == 64
    with pytest.raises(ValidationError, match="multiple of heads"):
        CAPTIONERS.validate({"name": "transformer", "hidden": 50})
