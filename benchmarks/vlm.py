"""A pretrained model's training, against transformers, peft and TRL.

Both sides have the same adapters, frames and prompt, in float32. Each is timed on as few videos
as give a steady rate.
"""

import math
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from peft import PeftModel
from torch import Tensor
from torchvision.transforms.v2.functional import to_pil_image
from transformers import AutoModelForImageTextToText

from benchmarks.measure import Row, real_data, require, seconds
from vidcap.config.captioners import VlmSettings
from vidcap.config.features import FeatureSettings, VlmTowerSettings
from vidcap.config.training import RlSettings, XeSettings
from vidcap.corpus.clips import Clip, save_clips
from vidcap.corpus.demo import demo_clips, render_demo
from vidcap.corpus.read import read_corpus
from vidcap.features.encoder import VideoEncoder
from vidcap.features.file import write_features
from vidcap.features.inputs import clip_inputs
from vidcap.features.vlm import load_vlm
from vidcap.files.hub import snapshot
from vidcap.loop.optimizer import Adam
from vidcap.models.vlm import ADAPTER, Vlm
from vidcap.training.data import SplitData, SplitFiles
from vidcap.training.rl import RlTask
from vidcap.training.xe import XeTask

TOWER = VlmTowerSettings(
    name="vlm", model="HuggingFaceTB/SmolVLM2-256M-Video-Instruct", precision="float32"
)
FRAMES, VIDEOS, CAPTIONS, EPOCHS, SAMPLES, TOKENS = 2, 4, 10, 3, 8, 16
PLAIN_ROWS = 4
CPU = torch.device("cpu")


def run(tower: VlmTowerSettings = TOWER) -> list[Row]:
    with tempfile.TemporaryDirectory() as folder:
        sides = _Sides(tower, Path(folder))
        return [*sides.cross_entropy(), sides.policy_gradient()]


class _Sides:
    def __init__(self, tower: VlmTowerSettings, folder: Path) -> None:
        self.folder, (self.clips, self.videos) = folder, _clips(folder)
        self.note = f"{tower.model}, {FRAMES} frames of {tower.size} px, float32"
        features = FeatureSettings(backbone=tower, frames=FRAMES, sampling="even", seek=True)
        self.encoder = VideoEncoder(features, CPU)
        self.ours = Vlm(VlmSettings(name="vlm", tower=tower, max_length=TOKENS))
        self.ours.export(folder)
        base = AutoModelForImageTextToText.from_pretrained(
            snapshot(tower.model).folder, dtype=torch.float32
        )
        self.plain: Any = PeftModel.from_pretrained(base, folder / ADAPTER, is_trainable=True)
        self.family = load_vlm(tower)[1]

        self.encoder(self.videos[0])
        files = SplitFiles(folder / "clips.json", [folder / "rows.h5"])
        save_clips(files.clips, self.clips)
        rows = ((clip.id, *self.encoder(self.videos[n])) for n, clip in enumerate(self.clips))
        self.encoding_seconds = seconds(lambda: write_features(files.features[0], rows))
        self.data = SplitData(files, self.ours.settings, "training")

    def cross_entropy(self) -> list[Row]:
        settings = XeSettings(batch_videos=VIDEOS, captions_per_video=CAPTIONS)
        task, captions = XeTask(self.ours, self.data, self.data, settings), self.clips[0].captions
        rows = self._rows(captions[:PLAIN_ROWS])
        cached = {name: value for name, value in rows.items() if not name.startswith("pixel")}
        inputs = self.data.inputs.read([self.clips[0].id])
        visual = inputs["features"].values.view(FRAMES, -1, self.ours.state_width)
        ids = cached.pop("input_ids")
        seen = (ids == self.plain.config.image_token_id)[..., None]
        cached["inputs_embeds"] = self.ours.embed(ids).masked_scatter(
            seen, visual.repeat(PLAIN_ROWS, 1, 1)
        )

        losses = []

        def plain_loss(batch: dict[str, Tensor]) -> Tensor:
            loss: Tensor = self.plain(**batch).loss
            losses.append(loss.item())
            return loss

        with torch.no_grad():
            memory = self.ours.encode(inputs)
            found = self.ours.log_probs(memory, [captions[:PLAIN_ROWS]], limit=TOKENS)
        expected = -found.values[found.mask].mean().item()
        whole = _step(self.plain, lambda: plain_loss(rows)) / PLAIN_ROWS
        alone = _step(self.plain, lambda: plain_loss(cached), repeats=2) / PLAIN_ROWS
        agree = all(math.isclose(loss, expected, rel_tol=1e-3) for loss in losses)
        require(agree, f"the losses are {expected} and {losses}")

        batch = task.load(task.plan_epoch(np.random.default_rng(0))[0])
        count = sum(map(len, batch.captions))
        step = _step(task.model, lambda: task.loss(batch)[0], repeats=2)
        rate = EPOCHS * count / (self.encoding_seconds + EPOCHS * step)
        note = f"{self.note}; {count // VIDEOS} captions a video"
        flops = self._step_flops(batch.captions) / step
        return [
            Row(
                "vlm_xe", rate, 1 / whole, "captions/s", note=f"{note}; encoding and {EPOCHS} steps"
            ),
            Row("vlm_xe_cached", count / step, 1 / alone, "captions/s", flops, note),
        ]

    def policy_gradient(self) -> Row:
        from datasets import Dataset
        from pycocoevalcap.cider.cider import Cider
        from trl import RLOOConfig, RLOOTrainer

        settings = RlSettings(
            batch_videos=VIDEOS,
            captions_per_video=SAMPLES,
            epoch_captions=SAMPLES,
            baseline="leave_one_out",
            gamma=1,
        )
        task = RlTask(self.ours, self.data, self.data, settings)
        batch = task.load(task.plan_epoch(np.random.default_rng(0))[0])
        ours, drawn = _step(task.model, lambda: task.loss(batch)[0]), list[str]()

        def cider(completions: list[Any], **_: object) -> list[float]:
            drawn.extend(each[0]["content"] for each in completions)
            references = {n: list(self.clips[0].captions) for n in range(len(drawn))}
            return list(Cider().compute_score(references, {n: [c] for n, c in enumerate(drawn)})[1])

        processor = self.family.processor
        vars(processor.image_processor).update(self.family.options)
        example = {
            "prompt": [{"role": "user", "content": self.ours.settings.prompt}],
            "images": list(map(to_pil_image, self._frames(self.videos[0]))),
        }
        config = RLOOConfig(
            output_dir=str(self.folder / "trl"),
            per_device_train_batch_size=SAMPLES,
            num_generations=SAMPLES,
            max_completion_length=TOKENS,
            beta=0,
            max_steps=1,
            use_cpu=True,
            bf16=False,
            gradient_checkpointing=False,
            save_strategy="no",
            logging_strategy="no",
            disable_tqdm=True,
        )
        trainer = RLOOTrainer(
            self.plain, cider, config, Dataset.from_list([example]), processing_class=processor
        )
        baseline = seconds(trainer.train)
        require(len(drawn) == SAMPLES, f"TRL drew {len(drawn)} samples")
        note = f"{self.note}; against TRL's RLOO; {SAMPLES} samples of at most {TOKENS} tokens"
        return Row("vlm_rl", VIDEOS * SAMPLES / ours, SAMPLES / baseline, "samples/s", note=note)

    def _frames(self, video: Path) -> list[Tensor]:
        sets = {"": (self.encoder.backbone, self.encoder.settings)}
        return [each.tensor for each in clip_inputs(video, sets, None, exact=False)]

    def _prompt(self, video: Path) -> dict[str, Tensor]:
        return self.family.process(self._frames(video), self.ours.settings.prompt)

    def _rows(self, captions: Sequence[str]) -> dict[str, Tensor]:
        """A row for each caption of the first video, with labels on the caption alone."""
        chat, prompt = self.ours.tokenizer, self._prompt(self.videos[0])
        rows = {name: value.repeat_interleave(len(captions), 0) for name, value in prompt.items()}
        tails = [torch.tensor([*chat.encode(each), chat.end][:TOKENS]) for each in captions]
        labels = torch.nn.utils.rnn.pad_sequence(tails, True, -100)
        return rows | {
            "input_ids": torch.cat([rows["input_ids"], labels.clamp(min=0)], dim=1),
            "attention_mask": torch.cat([rows["attention_mask"], labels >= 0], dim=1),
            "labels": torch.cat([torch.full_like(rows["input_ids"], -100), labels], dim=1),
        }

    def _step_flops(self, captions: Sequence[Sequence[str]]) -> float:
        """Of the frozen matrices, forward and back, counting tokens that captions share once."""
        chat, base = self.ours.tokenizer, self.plain.get_base_model()
        layers = sum(each.numel() for each in base.get_decoder().layers.parameters())
        prompt = len(chat.prompt(FRAMES, self.ours.settings.prompt).tokens) - 1
        encoded = ([chat.encode(each)[: TOKENS - 1] for each in own] for own in captions)
        nodes = sum(len({(*c[:n],) for c in own for n in range(len(c) + 1)}) for own in encoded)
        output = base.get_output_embeddings().weight.numel()
        return float(4 * (layers * (len(captions) * prompt + nodes) + output * nodes))


def _step(network: torch.nn.Module, loss: Callable[[], Tensor], repeats: int = 1) -> float:
    """At a rate too small to move the weights, so that the sides stay comparable."""
    weights = [each for each in network.parameters() if each.requires_grad]
    adam = Adam([{"params": weights}], XeSettings(learning_rate=1e-12), CPU)

    def descend() -> None:
        value = loss()
        value.backward()
        adam.update(value.detach(), 1)

    return seconds(descend, repeats)


def _clips(folder: Path) -> tuple[list[Clip], list[Path]]:
    """Of MSR-VTT if it is there, and else the demo's."""
    if data := real_data():
        folder = data / "msrvtt800"
        clips = read_corpus([folder / "videodatainfo.json"]).split("train")[:VIDEOS]
    else:
        render_demo(folder, VIDEOS)
        clips = list(demo_clips(VIDEOS))
    clips = [replace(clip, captions=clip.captions[:CAPTIONS]) for clip in clips]
    return clips, [folder / "videos" / f"{clip.id}.mp4" for clip in clips]
