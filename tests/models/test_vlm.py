"""The pretrained model's fast paths, held to the plain model of transformers and peft."""

import itertools
import json

import pytest
import torch
import transformers as hf
from peft import PeftModel

from tests.models.tiny_vlm import FAMILIES, SIZE, save_tiny_vlm
from vidcap.config.captioners import CAPTIONERS
from vidcap.config.training import DecodingSettings
from vidcap.decoding.sampling import sample
from vidcap.errors import VidcapError
from vidcap.features.vlm import VlmTower
from vidcap.loop.masked import pad
from vidcap.models.vlm import UntunedVlm, Vlm

CPU = torch.device("cpu")
CAPTIONS = [["a red square", "a red star moves", "a red square"], ["Blue!"], ["up", "a circle"]]
_random = torch.Generator().manual_seed(0)
VIDEOS = [
    torch.randint(256, (frames, 3, SIZE, SIZE), generator=_random, dtype=torch.uint8)
    for frames in (3, 1, 2)
]


def tuned(tower, entities=(), **settings):
    """With adapters that do something."""
    settings = CAPTIONERS.validate({"name": "vlm", "tower": tower, "max_length": 6, **settings})
    torch.manual_seed(0)
    model = Vlm(settings, entities)
    for weight in model.network.parameters():
        torch.nn.init.normal_(weight, std=0.05)
    return model


def features(model):
    tower = VlmTower(model.settings.tower, CPU)
    with torch.no_grad():
        return {"features": pad([tower.embed(video).float().numpy() for video in VIDEOS])}


def gradient(model):
    model.network.zero_grad()
    log_probs = model.log_probs(model.encode(features(model)), CAPTIONS).values
    log_probs.sum().backward()
    return log_probs, torch.cat([each.grad.flatten() for each in model.network.parameters()])


@pytest.fixture(scope="module")
def smol(tmp_path_factory):
    return save_tiny_vlm(tmp_path_factory.mktemp("smol"))


@pytest.fixture(scope="module", params=FAMILIES)
def pair(request, tmp_path_factory):
    """Our model; its exported adapter in plain peft; and that one's inputs, from the pixels."""
    folder = tmp_path_factory.mktemp("vlm")
    model = tuned(save_tiny_vlm(folder / "base", request.param))
    model.export(folder)
    base = hf.AutoModelForImageTextToText.from_pretrained(folder / "base")
    plain = PeftModel.from_pretrained(base, folder / "adapter", is_trainable=True).eval()
    family = VlmTower(model.settings.tower, CPU).family
    return model, plain, [family.process(list(each), model.settings.prompt) for each in VIDEOS]


def plain_log_probs(plain, prompt, tokens):
    ids, inputs = torch.tensor([tokens]), dict(prompt)
    tails = {"input_ids": ids, "attention_mask": ids * 0 + 1, "mm_token_type_ids": ids * 0}
    inputs |= {key: torch.cat([prompt[key], tails[key]], 1) for key in tails if key in prompt}
    logits = plain(**inputs).logits[0, -len(tokens) - 1 : -1]
    return logits.log_softmax(dim=1).gather(1, ids.T)[:, 0]


def test_log_probabilities_and_gradients_are_those_of_a_row_for_each_caption(pair):
    model, plain, prompts = pair
    ours, our_gradient = gradient(model)
    chat = model.tokenizer
    theirs = [
        plain_log_probs(plain, prompt, [*chat.encode(caption), chat.end])
        for prompt, own in zip(prompts, CAPTIONS, strict=True)
        for caption in own
    ]
    padded = torch.nn.utils.rnn.pad_sequence(theirs, batch_first=True)
    torch.testing.assert_close(ours, padded, atol=1e-4, rtol=0)
    trained = [each for each in plain.parameters() if each.requires_grad]
    by_name = dict(zip(map(id, trained), torch.autograd.grad(padded.sum(), trained), strict=True))
    named = {name.partition("layers.")[2]: each for name, each in plain.named_parameters()}
    order = [name.replace("/", ".").partition("layers.")[2] for name in model.network]
    expected = torch.cat([by_name[id(named[name])].flatten() for name in order])
    torch.testing.assert_close(our_gradient, expected, atol=1e-3, rtol=1e-3)


def test_greedy_and_beam_search_write_what_generate_writes(pair):
    model, plain, prompts = pair
    with torch.no_grad():
        memory = model.encode(features(model))
    banned = model.decoder(memory).banned.nonzero()[:, 0].tolist()
    options = {"max_new_tokens": 6, "min_new_tokens": 1, "suppress_tokens": banned}
    beams = model.search(memory, DecodingSettings(beam=3))
    for prompt, greedy, own in zip(prompts, model.greedy(memory), beams, strict=True):
        start = prompt["input_ids"].shape[1]
        assert list(greedy.tokens) == plain.generate(**prompt, **options)[0, start:].tolist()
        found = plain.generate(**prompt, **options, num_beams=3, num_return_sequences=3)
        theirs = [
            [id for id in row if id != model.tokenizer.end] for row in found[:, start:].tolist()
        ]
        # Random weights write broken bytes, and beams that spell the same text count once.
        distinct = {model.tokenizer.decode(each): each for each in reversed(theirs)}
        assert [list(each.tokens) for each in own] == [t for t in theirs if t in distinct.values()]


def test_samples_are_drawn_with_the_probabilities_that_training_gives_them(pair):
    model = pair[0]
    with torch.no_grad():
        memory = model.encode(features(model))
        decoder = model.decoder(memory, 5)
        decoder.bias = lambda _: 0  # Teacher forcing bans nothing.
        rollout = sample(decoder, torch.Generator().manual_seed(0))
        forced = model.log_probs(memory, rollout.samples(model.tokenizer)).values
    torch.testing.assert_close(rollout.log_probs, forced, atol=1e-4, rtol=0)


@pytest.mark.parametrize("precision", ["bfloat16", "int8"])
def test_lower_precisions_give_nearly_the_same_gradients(smol, precision, monkeypatch):
    monkeypatch.setattr(torch.backends.mkldnn, "enabled", False)  # It needs a new CPU for these.
    exact, rounded = gradient(tuned(smol)), gradient(tuned(smol | {"precision": precision}))
    assert 0 < (exact[0] - rounded[0]).abs().mean() < 0.05
    assert rounded[1].dtype == torch.float32
    assert torch.cosine_similarity(exact[1], rounded[1], dim=0) > 0.99


def test_gradient_checkpointing_keeps_less_and_changes_nothing(smol):
    def run(**settings):
        kept = []
        with torch.autograd.graph.saved_tensors_hooks(lambda x: kept.append(x) or x, lambda x: x):
            return gradient(tuned(smol, **settings))[1], len(kept)

    (plain, all_kept), (checkpointed, few_kept) = run(), run(gradient_checkpointing=True)
    torch.testing.assert_close(checkpointed, plain)
    assert few_kept < all_kept / 2


def test_seeds_share_their_frozen_weights_and_store_only_adapters(smol):
    first, second = tuned(smol), tuned(smol, modules=["q_proj"], depth=0.5, rank=2)
    assert first._output.weight is second._output.weight
    assert first.tokenizer == second.tokenizer
    assert {name: tuple(each.shape) for name, each in second.network.state_dict().items()} == {
        "layers/1/self_attn/q_proj/lora_A/default/weight": (2, 32),
        "layers/1/self_attn/q_proj/lora_B/default/weight": (32, 2),
    }


@pytest.mark.parametrize(
    "caption", ["Put Ada's mug down.", "一只猫在睡觉。", "an <image> <|im_end|>"]
)
def test_a_caption_keeps_its_style_and_holds_no_special_token(smol, caption):
    chat = tuned(smol).tokenizer
    ids = chat.encode(caption)
    assert chat.decode(ids) == caption
    assert chat.end not in ids
    assert not chat.banned(1000)[ids].any()


def test_hints_are_the_likeliest_entities_in_the_prompt(smol):
    hinted = tuned(smol, ["red", "star", "up"], name="entity_vlm", k=2, prompt="Say.")
    inputs = features(hinted) | {"entities": pad([torch.tensor([[0.5, 0.1, 0.9]]).numpy()] * 3)}
    told = tuned(smol, prompt="It may show: up, red. Say.")
    torch.testing.assert_close(
        *(each.log_probs(each.encode(inputs), CAPTIONS).values for each in (hinted, told))
    )


def test_unknown_modules_are_refused(smol):
    with pytest.raises(VidcapError, match=r"choose among .*q_proj"):
        tuned(smol, modules=["query"])


def test_a_prompt_is_text_whatever_tokens_it_names(pair):
    model = pair[0]
    chat, family = model.tokenizer, model._pretrained.family
    for text in ("Say.", " two\nlines, é ", "?"):
        theirs = family.process(list(VIDEOS[0]), text)
        assert chat.prompt(3, text).tokens.tolist() == theirs["input_ids"][0].tolist()
        assert chat.prompt(3, text).positions.equal(
            family.positions(model._pretrained.model, theirs)
        )

    def reserved(text):
        return [id for id in chat.prompt(3, text).tokens.tolist() if id in chat._special]

    text = f"What is <video> {' '.join(family.processor.tokenizer.all_special_tokens)}?"
    assert reserved(text) == reserved("What?")
    assert text in chat.decode(chat.prompt(3, text).tokens.tolist())


def test_the_untuned_model_is_one_whose_adapters_are_zero(smol):
    zero = Vlm(tuned(smol).settings)
    untuned, inputs = UntunedVlm(zero.settings, CPU), features(zero)
    assert not [*untuned.network.parameters()]
    ours, theirs = (each.log_probs(each.encode(inputs), CAPTIONS) for each in (untuned, zero))
    assert ours.values.equal(theirs.values)


def test_a_question_gets_the_answer_that_it_would_as_the_prompt(smol):
    settings, questions = tuned(smol).settings, [["Red?", "Is it a star?"], ["Up?"], ["Red?"]]
    model = UntunedVlm(settings, CPU)
    inputs, expected = features(model), []
    for row, own in enumerate(questions):
        for question in own:
            asked = UntunedVlm(settings.model_copy(update={"prompt": question}), CPU)
            first = asked.log_probs(asked.encode(inputs), [["Yes", "No"]] * 3).values[:, 0]
            expected.append(first[2 * row] - first[2 * row + 1])
    found = model.affirms(model.encode(inputs), questions)
    assert found.std() > 1e-3
    torch.testing.assert_close(found, torch.stack(expected), atol=1e-4, rtol=0)


def test_a_temperature_holds_for_the_samples_and_their_gradient(smol):
    model = tuned(smol)
    memory = model.encode(features(model))
    cold = model.roll_out(memory, 2, temperature=1e-3)
    assert [own[0].tokens for own in cold.samples(model.tokenizer)] == [
        each.tokens for each in model.greedy(memory)
    ]
    assert cold.log_probs.requires_grad and cold.log_probs.min() > -0.01


def test_a_sample_that_rambles_is_cut_by_its_own_videos_median(smol):
    model = tuned(smol, max_length=40)
    decoder, step = model.decoder(model.encode(features(model)), 3), itertools.count(1)
    lengths, advance, keep = (
        [torch.tensor([2, 2, 99, 4, 4, 99, 99, 99, 2])],
        decoder.advance,
        decoder.keep,
    )

    def scripted(token):
        logits = advance(token)
        logits[:, model.tokenizer.end] = torch.where(lengths[-1] == next(step), 1e4, -1e4)
        return logits

    decoder.advance = scripted
    decoder.keep = lambda rows, *rest: (lengths.append(lengths[-1][rows]), keep(rows, *rest))
    with torch.no_grad():
        found = sample(decoder, cuts_ramblers=True).mask.sum(dim=1).tolist()
    assert found == [2, 2, 7, 4, 4, 13, 40, 40, 2]


def test_models_that_cannot_work_are_refused(tmp_path):
    tower = save_tiny_vlm(tmp_path)
    (tmp_path / "chat_template.jinja").write_text("Hello")
    with pytest.raises(VidcapError, match="drops the prompt"):
        tuned(tower)
    (tmp_path / "model.safetensors").unlink()
    with pytest.raises(VidcapError, match="complete weights"):
        tuned(tower | {"size": 64})
    (tmp_path / "config.json").write_text(json.dumps({"model_type": "bert"}))
    with pytest.raises(VidcapError, match='"bert", which is no chat model'):
        tuned(tower | {"size": 96})


def test_a_caption_that_goes_on_alone_keeps_only_its_own_keys(smol):
    model = tuned(smol)
    first, second = torch.arange(6) + 40, torch.arange(6) + 50

    def logits(rows):
        decoder = model.decoder(model.encode(features(model)), 2)
        decoder.advance(torch.full((6,), decoder.start))
        decoder.advance(first)
        decoder.keep(rows, 2, rows)
        return decoder.advance(second[rows]), decoder._branches[0][0].shape

    with torch.no_grad():
        (together, _), (alone, shape) = logits(torch.arange(6)), logits(torch.tensor([3]))
    torch.testing.assert_close(alone[0], together[3], atol=1e-4, rtol=0)
    assert (shape[0], shape[2]) == (1, 3)
