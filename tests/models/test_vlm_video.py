"""Each family, fed a video, held to its own processor and to the plain model with peft."""

import pytest
import torch
import transformers as hf
from peft import PeftModel
from transformers.video_utils import VideoMetadata

from tests.models.test_vlm import CAPTIONS, CPU, tuned
from tests.models.tiny_vlm import ALL_FAMILIES, gemma3, save_tiny_vlm
from vidcap.captioning.pretrained import is_smolvlm
from vidcap.config.features import FeatureSettings, with_tower_defaults
from vidcap.config.training import DecodingSettings
from vidcap.decoding.sampling import sample
from vidcap.errors import VidcapError
from vidcap.features.vlm import VlmTower, packed, unpacked
from vidcap.loop.masked import pad

_random = torch.Generator().manual_seed(0)
# At 3 fps: which frames were chosen, of how many, and their pixels. None is a square.
VIDEOS = [
    (chosen, count, torch.randint(256, (len(chosen), 3, *shape), generator=_random).byte())
    for chosen, count, shape in [
        ([27, 81, 135, 189], 217, (16, 48)),
        ([0], 1, (32, 16)),
        ([3, 9, 15], 19, (20, 36)),
    ]
]


def official(processor, prompt, chosen, count, frames):
    """As transformers documents it: one call, with the frames and their metadata."""
    options = {}
    if video := getattr(processor, "video_processor", None):
        rows = [*range(len(frames))]
        rows += rows[-1:] * (getattr(video, "temporal_patch_size", 1) - len(rows))  # Qwen's pairs.
        indices = [chosen[row] for row in rows]
        metadata = VideoMetadata(count, fps=3, duration=count / 3, frames_indices=indices)
        content = [{"type": "video", "video": frames[rows]}]
        options = {"video_metadata": [metadata], "do_sample_frames": False}
    else:
        content = []
        for index, frame in zip(chosen, frames, strict=True):
            content.append({"type": "text", "text": f"At {index / 3:.1f} s:"})
            content.append({"type": "image", "image": frame})
    return dict(
        processor.apply_chat_template(
            [{"role": "user", "content": [*content, {"type": "text", "text": prompt}]}],
            add_generation_prompt=True,
            tokenize=True,
            return_dict=True,
            return_tensors="pt",
            processor_kwargs=options,
        )
    )


def stored(tower):
    """The videos' features and times, as a split's files give them."""
    with torch.no_grad():
        rows = [tower.embed(torch.stack([*map(tower.prepare, each)])) for *_, each in VIDEOS]
    times = [(torch.tensor(chosen) / 3).numpy() for chosen, *_ in VIDEOS]
    return {"features": pad([each.numpy() for each in rows]), "times": pad(times)}


class Case:
    def __init__(self, family, folder):
        self.settings = save_tiny_vlm(folder / "base", family) | {"input": "video"}
        self.model = tuned(self.settings)
        self.model.export(folder)
        base = hf.AutoModelForImageTextToText.from_pretrained(folder / "base")
        self.plain = PeftModel.from_pretrained(base, folder / "adapter", is_trainable=True).eval()
        processor = hf.AutoProcessor.from_pretrained(folder / "base")
        self.prompts = [official(processor, self.model.settings.prompt, *each) for each in VIDEOS]
        self.tower = VlmTower(self.model.settings.tower, CPU)
        self.inputs = stored(self.tower)


@pytest.fixture(scope="module", params=ALL_FAMILIES)
def case(request, tmp_path_factory):
    return Case(request.param, tmp_path_factory.mktemp("vlm"))


def plain_log_probs(plain, prompt, tokens):
    ids, inputs = torch.tensor([tokens]), dict(prompt)
    tails = {"input_ids": ids, "attention_mask": ids * 0 + 1}
    tails |= dict.fromkeys(["mm_token_type_ids", "token_type_ids"], ids * 0)
    inputs |= {key: torch.cat([prompt[key], tails[key]], 1) for key in tails if key in prompt}
    logits = plain(**inputs).logits[0, -len(tokens) - 1 : -1]
    return logits.log_softmax(dim=1).gather(1, ids.T)[:, 0]


def test_token_ids_and_pixels_are_the_processors_own(case):
    model = case.model
    for number, ((chosen, _, frames), theirs) in enumerate(zip(VIDEOS, case.prompts, strict=True)):
        if case.tower.family.is_fast:
            times = tuple(index / 3 for index in chosen)
            ids = model.tokenizer.prompt(len(frames), model.settings.prompt, times).tokens
            pixels = torch.stack([*map(case.tower.prepare, frames)])
            assert ids.equal(theirs["input_ids"][0]) and pixels.equal(theirs["pixel_values"][0])
        else:
            ours = model.encode(case.inputs).inputs[number]
            torch.testing.assert_close(ours, theirs, atol=1e-5, rtol=2e-3)
            assert any("pixel" in name for name in ours)


@pytest.mark.parametrize("checkpointing", [False, True])
def test_log_probabilities_and_gradients_are_the_plain_models(case, checkpointing):
    model, plain = tuned(case.settings, gradient_checkpointing=checkpointing), case.plain
    ours, chat = model.log_probs(model.encode(case.inputs), CAPTIONS).values, model.tokenizer
    rows = [
        plain_log_probs(plain, prompt, [*chat.encode(caption), chat.end])
        for prompt, own in zip(case.prompts, CAPTIONS, strict=True)
        for caption in own
    ]
    theirs = torch.nn.utils.rnn.pad_sequence(rows, batch_first=True)
    torch.testing.assert_close(ours, theirs, atol=1e-4, rtol=0)

    def gradients(total, named):
        named = {name.replace("/", ".").partition("layers.")[2]: each for name, each in named}
        return dict(zip(named, torch.autograd.grad(total, [*named.values()]), strict=True))

    torch.testing.assert_close(
        gradients(ours.sum(), model.network.items()),
        gradients(theirs.sum(), [(n, p) for n, p in plain.named_parameters() if p.requires_grad]),
        atol=1e-3,
        rtol=1e-3,
    )


@torch.no_grad()
def test_it_writes_what_generate_writes_and_scores_what_it_wrote(case):
    model = case.model
    memory = model.encode(case.inputs)
    banned = model.decoder(memory).banned.nonzero()[:, 0].tolist()
    options = {"max_new_tokens": 6, "min_new_tokens": 1, "suppress_tokens": banned}
    beams = model.search(memory, DecodingSettings(beam=3))
    for prompt, greedy, own in zip(case.prompts, model.greedy(memory), beams, strict=True):
        start = prompt["input_ids"].shape[1]
        assert list(greedy.tokens) == case.plain.generate(**prompt, **options)[0, start:].tolist()
        best = case.plain.generate(**prompt, **options, num_beams=3)[0, start:].tolist()
        assert list(own[0].tokens) == [id for id in best if id != model.tokenizer.end]

    decoder = model.decoder(memory, 5)
    ends = 4 * (torch.arange(len(decoder.banned)) == model.tokenizer.end)
    decoder.bias = lambda _: torch.where(decoder.banned, -torch.inf, ends)  # So that rows drop out.
    steps, advance = [], decoder.advance
    decoder.advance = lambda token: steps.append(logits := advance(token)) or logits
    samples = sample(decoder, torch.Generator().manual_seed(0)).samples(model.tokenizer)
    forced, drawn = model.log_probs(memory, samples), [each for own in samples for each in own]
    assert len(steps[-1]) < len(steps[0])
    for step, logits in enumerate(steps):
        tokens = torch.tensor([each.tokens[step] for each in drawn if len(each.tokens) > step])
        stepwise = logits.log_softmax(dim=1).gather(1, tokens[:, None])[:, 0]
        expected = forced.values[forced.mask[:, step], step]
        torch.testing.assert_close(stepwise, expected, atol=1e-4, rtol=0)


def test_a_prompt_is_text_whatever_tokens_it_names(case):
    chat, (_, _, frames) = case.model.tokenizer, VIDEOS[2]
    text = f"What is <video> {' '.join(case.tower.family.processor.tokenizer.all_special_tokens)}?"
    named, usual = (chat.inputs([*frames], each, [1, 3, 5]) for each in (text, "What?"))
    first, second = (each["input_ids"][0].tolist() for each in (named, usual))
    assert [id for id in first if id in chat._special] == [i for i in second if i in chat._special]
    assert text in chat.decode(first)
    assert case.plain(**named).logits.shape[1] == len(first)


def test_the_plain_path_in_bfloat16(case, monkeypatch):
    monkeypatch.setattr(torch.backends.mkldnn, "enabled", False)  # It needs a new CPU for this.
    models = case.model, tuned(case.settings | {"precision": "bfloat16"})
    exact, rounded = (each.log_probs(each.encode(case.inputs), CAPTIONS).values for each in models)
    assert 0 < (exact - rounded).abs().mean() < 0.1
    rounded.sum().backward()


def test_a_stored_frame_keeps_its_shape_and_is_never_scaled_up():
    frame = torch.randint(256, (3, 18, 32), generator=_random).byte()
    assert unpacked(packed(frame, 24)).equal(frame)
    assert unpacked(packed(frame, 12)).shape == (3, 9, 16)


def test_a_config_gets_video_input_unless_it_has_features(tmp_path):
    def resolved(made_at=None, features=(), **tower):
        given = FeatureSettings(backbone={"name": "vlm", "model": "a/b", **tower}, **dict(features))
        found = with_tower_defaults(given, made_at)
        return found.backbone.input, found.short_side

    assert resolved() == ("video", 384)
    assert resolved(model="HuggingFaceTB/SmolVLM2-2.2B-Instruct", size=512) == ("video", 512)
    assert resolved(features={"short_side": 256}, input="images", size=512) == ("images", 256)
    assert resolved(384, size=512) == ("images", 384)
    assert resolved(384, input="video") == ("video", 384)
    tower = save_tiny_vlm(tmp_path / "not_smolvlm2", gemma3)
    assert not is_smolvlm(tower["model"])
    with pytest.raises(VidcapError, match="Write `input: video`"):
        tuned(tower)
