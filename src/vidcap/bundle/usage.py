"""For the card of a pretrained model's bundle: code that gives its captions without vidcap."""

from pathlib import Path

from vidcap.bundle.folder import Bundle
from vidcap.bundle.manifest import read_manifest
from vidcap.config.captioners import CAPTIONERS, EntityVlmSettings, VlmSettings

_TICKS = {  # By sampling: in words, and in code.
    "first": ("the first {}", "list(range(taken))"),
    "even": (
        "the middle ones of {} equal parts",
        "[(2 * part + 1) * count // (2 * taken) for part in range(taken)]",
    ),
    "ends": (
        "{} at equal steps from the first to the last",
        "[round(end * (count - 1) / max(taken - 1, 1)) for end in range(taken)]",
    ),
}
# tests/bundle/test_card.py runs this beside the bundle itself.
_USAGE = """
## Without vidcap

{claim} It needs `av`, `peft`, `torchvision` and `transformers`. Set `BUNDLE` to this folder, \
and `VIDEO` to a file.

Of the frames on screen every 1/{fps:g} s, the model sees {which}, {scaling}. \
vidcap also turns phone video upright, maps HDR colours, captions a long video in parts, and may \
run in a faster precision than float32. Each of those can change a caption.

```python
import math

import av
import torch
from av.video.reformatter import Interpolation as Scale
from peft import PeftModel
from torchvision.transforms.v2.functional import InterpolationMode, resize
from transformers import AutoModelForImageTextToText, AutoProcessor

base, revision = {base}, {revision!r}
processor = AutoProcessor.from_pretrained(base, revision=revision, **{attributes})
models = [
    PeftModel.from_pretrained(
        AutoModelForImageTextToText.from_pretrained(base, revision=revision, dtype=torch.float32),
        f"{{BUNDLE}}/{{adapter}}",
    )
    for adapter in {adapters}
]


def read_frames(video):
    with av.open(str(video)) as file:
        shown = [(f.time, f.duration * f.time_base) for f in file.decode(video=0)]
    times = [time - shown[0][0] - 0.002 for time, _ in shown]  # Timestamps may be rounded.
    count = math.ceil((times[-1] + shown[-1][1]) * {fps:g})
    taken = {taken}
    ticks = {ticks}
    ticks += ticks[-1:] * ({least} - taken)
    wanted = [sum(time <= tick / {fps:g} for time in times) - 1 for tick in ticks]
    exact = Scale.BICUBIC | Scale.ACCURATE_RND | Scale.FULL_CHR_H_INT | Scale.BITEXACT
    with av.open(str(video)) as file:
        frames = {{n: frame for n, frame in enumerate(file.decode(video=0)) if n in wanted}}
    for tick, frame in zip(ticks, map(frames.get, wanted)):
        sides = frame.width, frame.height
        scale = min(1, {short_side} / min(sides), {long_side} / max(sides))
        width, height = (2 * round(side * scale / 2) for side in sides)
        frame = frame.reformat(width, height, "rgb24", interpolation=exact)
        pixels = torch.from_numpy(frame.to_ndarray()).permute(2, 0, 1)
        yield tick / {fps:g}, resize(pixels, {shape}, InterpolationMode.BICUBIC)


@torch.no_grad()
def search(inputs, beam={beam}, length_penalty={penalty:g}, no_repeat={no_repeat}, end={end}):
    \"\"\"Unlike `generate`, it doesn't replace a beam that ends, or ban the prompt's n-grams.\"\"\"
    tokenizer = processor.tokenizer
    banned = [n for n, each in tokenizer.added_tokens_decoder.items() if each.special and n != end]
    outputs = [model(**inputs, use_cache=True, logits_to_keep=1) for model in models]
    live, totals, ended = [[]], torch.zeros(1), []
    for length in range(1, {length} + 1):
        steps = torch.stack([each.logits[:, -1].softmax(1) for each in outputs]).mean(0).log()
        steps = steps[:, : len(tokenizer)]
        steps[:, banned + [end] * (length == 1)] = -math.inf
        for row, ids in enumerate(live):
            for at in range(length - no_repeat if no_repeat else 0):
                if ids[at : at + no_repeat - 1] == ids[length - no_repeat :]:
                    steps[row, ids[at + no_repeat - 1]] = -math.inf
        totals, best = (totals[:, None] + steps).flatten().topk(beam)
        rows, tokens = best // len(tokenizer), best % len(tokenizer)
        scores, going = totals / length**length_penalty, (tokens != end) & (length < {length})
        grown = [[*live[row], token] for row, token in zip(rows.tolist(), tokens.tolist())]
        ended += [(score, ids) for score, ids, on in zip(scores.tolist(), grown, going) if not on]
        ended = sorted(ended, reverse=True)[:beam]
        if not going.any() or (len(ended) == beam and scores[going].max() <= ended[-1][0]):
            return " ".join(tokenizer.decode(ended[0][1], skip_special_tokens=True).split())
        live, totals = [ids for ids, on in zip(grown, going) if on], totals[going]
        for n, model in enumerate(models):
            (cache := outputs[n].cache).reorder_cache(rows[going])
            outputs[n] = model(input_ids=tokens[going, None], cache=cache)


times, images = zip(*read_frames(VIDEO))
{pictures}
message = {{"role": "user", "content": [*content, {{"type": "text", "text": {prompt!r}}}]}}
asked = {asked}
caption = search(processor.apply_chat_template([message], **asked, processor_kwargs=options))
```
"""
_IMAGES = """\
content = [{{"type": "image", "image": image}} for image in images]
options = {options}"""
_TIMED_IMAGES = """\
content, options = [], {options}
for time, image in zip(times, images):
    content.append({{"type": "text", "text": f"At {{time:.1f}} s:"}})
    content.append({{"type": "image", "image": image}})"""
_VIDEO = """\
length = round(1000 * (times[0] + times[-1] + 1 / 3))
metadata = dict(total_num_frames=length, fps=1000, duration=length / 1000)
metadata["frames_indices"] = [round(1000 * time) for time in times]
content = [{{"type": "video", "video": torch.stack(images)}}]
options = {{"video_metadata": [metadata], **{options}}}"""


def plain_usage(folder: Path) -> str:
    """Markdown. It is empty unless the bundle's members are adapters."""
    manifest = read_manifest(folder)
    adapters = [(member.model / "adapter").as_posix() for member in manifest.members]
    if not (adapters and all((folder / adapter).is_dir() for adapter in adapters)):
        return ""
    first = manifest.members[0]
    settings = CAPTIONERS.validate(Bundle(folder, trust_code=True).captioner(first))
    assert isinstance(settings, VlmSettings)

    from vidcap.features.vlm import load_vlm
    from vidcap.models.vlm_text import HINTED, Chat

    claim, prompt = "This code gives the bundle's own captions.", settings.prompt
    if isinstance(settings, EntityVlmSettings):
        prompt = HINTED.format(hints="ENTITY, ENTITY", prompt=prompt)
        claim = (
            f"The prompt lists the tagger's {settings.k} likeliest entities, which only vidcap can "
            "predict. With those in it, this code gives the tuned model's captions."
        )
    if manifest.consensus:
        claim = (
            "The bundle chooses among many candidates, which only vidcap can do. This code runs "
            "the tuned model alone, so its captions are often other ones."
        )
    model, family = load_vlm(settings.tower)
    features, decoding = manifest.features[first.features[0]], manifest.decoding
    base, most = (features.backbone or {})["model"], features.frames
    if settings.hears:
        claim += " But vidcap quotes what is said before the prompt, and this hears nothing."
    if features.sampling == "change":
        claim += " But vidcap takes frames where the picture changes, and this takes even ones."
    which, ticks = _TICKS.get(features.sampling, _TICKS["even"])
    size, own = family.size, "pixels.shape[1:]"
    scaling, shape, pictures = f"each scaled to {size} x {size}", f"[{size}, {size}]", _IMAGES
    if family.timed:
        pictures, scaling = _VIDEO if family.as_video else _TIMED_IMAGES, "with their times"
        share = f"min(1, {size} / math.sqrt(pixels[0].numel()))"
        shape = own if family.is_fast else f"[int(s * {share}) for s in {own}]"
    asked = dict.fromkeys(["add_generation_prompt", "tokenize", "return_dict"], True)
    return _USAGE.format(
        claim=claim,
        base=f'f"{{BUNDLE}}/{base}"' if features.copied else repr(base),
        revision=settings.tower.revision,
        adapters=adapters,
        attributes=family.attributes,
        pictures=pictures.format(options=family.options),
        asked=asked | {"return_tensors": "pt"} | family.template_options,
        scaling=scaling,
        shape=shape,
        least=family.least_frames,
        fps=features.fps,
        short_side=features.short_side,
        long_side=features.short_side * 8 // 3,
        which=which.format(most) if most else "all",
        taken=f"min(count, {most})" if most else "count",
        ticks=ticks,
        prompt=prompt,
        beam=decoding.beam,
        penalty=decoding.length_penalty,
        no_repeat=decoding.no_repeat_ngram,
        length=settings.max_length,
        end=Chat(settings.tower.model, model, family).end,
    )
