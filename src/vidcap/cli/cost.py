"""What jobs will cost: the arithmetic that their settings call for, at this machine's rates."""

import math
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from vidcap.cli.rates import Footage, machine_rates, sample_footage
from vidcap.config.features import FeatureSettings, VlmTowerSettings
from vidcap.config.rewards import PenaltySettings
from vidcap.config.systems import SystemSettings
from vidcap.corpus.clips import SPLITS
from vidcap.project import scores
from vidcap.project.adapter import PendingJob
from vidcap.project.plan import Plan, plan_of
from vidcap.project.project import Project
from vidcap.project.shards import ShardIndex
from vidcap.systems.consensus import JUDGED
from vidcap.video.source import Source


class Network(NamedTuple):
    operations: float  # For a frame, a window of frames or a pair of captions.
    width: int
    download: float


_NETWORKS = {
    "dinov2-small": Network(12e9, 384, 88e6),
    "siglip-base-patch16-224": Network(35e9, 768, 813e6),
    "siglip2-base-patch16-224": Network(35e9, 768, 1.5e9),
    "clip-vit-base-patch32": Network(9e9, 768, 605e6),
    "resnet18.a1_in1k": Network(3.6e9, 512, 47e6),
    "resnet50.a1_in1k": Network(8.2e9, 2048, 102e6),
    "inception_v4.tf_in1k": Network(25e9, 1536, 171e6),
    "i3d": Network(220e9, 1024, 0),
    "nli-MiniLM2-L6-H768": Network(2.2e9, 768, 330e6),
}
_VIT_BASE = Network(35e9, 768, 350e6)
_GROUNDING = 11e9  # The operations of SigLIP's text tower on a caption.
_SHARE = 0.6  # Of the matrix rate, that a network reaches on a CPU. On a GPU, half is assumed.
_OUTSIDE_PRODUCTS = 0.5  # The share of a transformer's time that a lower precision leaves alone.


@dataclass(frozen=True)
class Cost:
    seconds: float = 0  # On one core, or on one GPU.
    disk: float = 0
    download: float = 0
    on_gpu: bool = False


class Estimator:
    """Each public method costs the rule of its name. Other rules cost only their start."""

    def __init__(self, project: Project) -> None:
        self._project, self.rates = project, machine_rates(project.config.device)
        self.unknown: set[str] = set()  # Networks that were taken to be of a usual size.

    def __call__(self, job: PendingJob) -> Cost:
        if job.rule == "download_model":
            return self._download(job.wildcards["repository"])
        if "dataset" not in job.wildcards or not job.outputs:
            return Cost()
        plan = plan_of(self._project, job.wildcards["dataset"])
        rule: Callable[..., Cost] | None = getattr(self, job.rule, None)
        return rule(plan, job) if rule else self._cost(starts=1)

    def _cost(
        self, operations: float = 0, starts: float = 0, disk: float = 0, fast: bool = False
    ) -> Cost:
        """`fast` work is in the lowest precision that the CPU has units for."""
        plain, best = self.rates.cpu["float32"], max(self.rates.cpu.values())
        each = _OUTSIDE_PRODUCTS / plain + (1 - _OUTSIDE_PRODUCTS) / best if fast else 1 / plain
        gpu = self.rates.gpu if operations else None
        seconds = operations * (2 / gpu if gpu else each) / _SHARE + starts * self.rates.start
        return Cost(seconds, disk, on_gpu=bool(gpu))

    def _network(self, model: str) -> Network:
        if Path(model).name not in _NETWORKS:
            self.unknown.add(model)
        return _NETWORKS.get(Path(model).name, _VIT_BASE)

    def _download(self, repository: str) -> Cost:
        from huggingface_hub import try_to_load_from_cache

        if try_to_load_from_cache(repository, "config.json"):
            return self._cost(starts=0.5)
        weights = _weights_in_name(repository)
        size = weights * (4 if "SmolVLM" in repository else 2) or self._network(repository).download
        return Cost(size / 50e6, size, size)

    def render_videos(self, plan: Plan, job: PendingJob) -> Cost:
        return self._cost(starts=plan.catalog.total / 60, disk=plan.catalog.total * 5e3)

    def write_corpus(self, plan: Plan, job: PendingJob) -> Cost:
        return self._cost(starts=0.3, disk=60 * _captions(plan, job.wildcards["split"]))

    def decode_videos(self, plan: Plan, job: PendingJob) -> Cost:
        clip, count = _footage(plan.whole, float(job.wildcards["fps"])), len(_new(plan, job))
        kept = count * clip.stored * self._project.config.keep_frames
        return Cost(count * clip.decoding + self.rates.start / 2, kept)

    def extract_features(self, plan: Plan, job: PendingJob) -> Cost:
        settings, count = plan.feature_set(job.wildcards["features"]), len(_new(plan, job))
        network, rows = self._backbone(settings), count * _rows(plan, settings)
        fast = settings.asked_precision != "float32"
        if settings.asked_precision == "auto" and not settings.suits_int8:
            fast = "bfloat16" in self.rates.cpu
        reading = count * _footage(plan.whole, settings.fps).decoding / self.rates.start
        starts = 3 + reading * (0.6 if settings.streams else 0.3)
        # The rows are in the cache, and again in the split's file.
        return self._cost(rows * network.operations, starts, 8 * rows * network.width, fast)

    def _backbone(self, settings: FeatureSettings) -> Network:
        backbone: Any = settings.backbone
        if not isinstance(backbone, VlmTowerSettings):
            return self._network(getattr(backbone, "model", backbone.name))
        weights = self._language_model(backbone)
        tower, patches = (86e6 if weights < 1e9 else 500e6), (backbone.size / 16) ** 2
        width = round(_visual_tokens(backbone) * 960 * (weights / 360e6) ** 0.4)
        return Network(2.3 * tower * patches, width, 0)

    def _language_model(self, tower: VlmTowerSettings) -> float:
        """Its weights."""
        if not (weights := _weights_in_name(tower.model)):
            self.unknown.add(tower.model)
        return max((weights or 500e6) - 140e6, 0.5 * weights)

    def mine_entities(self, plan: Plan, job: PendingJob) -> Cost:
        captions = _captions(plan, job.wildcards["split"])
        if plan.dataset.entities.miner == "stanza":
            return self._cost(captions * 3e8, starts=4)
        return self._cost(starts=0.7 + captions / 6000)

    def train_tagger(self, plan: Plan, job: PendingJob) -> Cost:
        return self._cost(starts=2 + plan.catalog.size.videos / 400)

    def tag_out_of_fold(self, plan: Plan, job: PendingJob) -> Cost:
        return Cost(plan.dataset.tagger.folds * self.train_tagger(plan, job).seconds)

    def train_captioner(self, plan: Plan, job: PendingJob) -> Cost:
        model = plan.model(job.wildcards["model"])
        system, size = model.system, plan.catalog.size
        rl = system.rl if model.objective == "rl" else None
        loop = rl or system.xe
        assert loop is not None
        epochs = min(loop.epochs, 4 * loop.patience)  # A long schedule stops early.
        captions = epochs * min(size.captions, size.videos * (loop.epoch_captions or math.inf))
        net = self._captioner(plan, system)
        each = net.caption * (2 if rl else 1) + net.video / loop.captions_per_video
        validating = max(epochs, 1) * _videos(plan, "val") * (net.video + 3 * net.caption)
        operations = captions * each * (2.2 if net.is_pretrained else 3) + validating
        operations += captions * self._verdict(plan, rl.entailment) if rl and rl.entailment else 0
        steps = captions / loop.captions_per_video / loop.batch_videos
        return self._cost(operations, 2.5 + steps / 100, net.size, net.is_pretrained)

    def _captioner(self, plan: Plan, system: SystemSettings) -> "_Captioner":
        settings: Any = system.captioner
        words, sets = _words(plan), [plan.feature_set(name) for name in system.features]
        rows = max(_rows(plan, each) for each in sets)
        if tower := getattr(settings, "tower", None):
            weights, prompt = self._language_model(tower), rows * (_visual_tokens(tower) + 3) + 20
            return _Captioner(2 * weights * prompt, 2.4 * weights * words, weights / 30, True)
        hidden = getattr(settings, "hidden", 256)
        weights = 14 * hidden**2
        if hasattr(settings, "feed_forward"):
            weights = settings.layers * (6 * hidden**2 + 2 * hidden * settings.feed_forward)
        output = hidden * 20 * math.sqrt(plan.catalog.size.captions)  # By Heaps's law.
        encoding = 2 * weights * getattr(settings, "k", rows)
        return _Captioner(encoding, 2 * (weights + output) * words, 8 * (weights + output), False)

    def _verdict(self, plan: Plan, penalty: PenaltySettings | None = None) -> float:
        """The operations of one. The search stops at the first reference that entails."""
        size = plan.catalog.size
        pairs = 1 + 0.25 * size.captions / size.videos if size.videos else 5
        is_distilled = penalty and penalty.classifier == "distilled"
        pair = _NETWORKS["nli-MiniLM2-L6-H768"].operations
        pair /= 2 if len(self.rates.cpu) > 1 else 1  # Most are settled in a lower precision.
        if Path(plan.dataset.entailment.model).name not in _NETWORKS:
            self.unknown.add(plan.dataset.entailment.model)
        return pair * (0.25 if is_distilled else pairs)

    def distil_entailment(self, plan: Plan, job: PendingJob) -> Cost:
        settings, size = plan.dataset.entailment.distillation, plan.catalog.size
        pairs = min(settings.pairs, size.captions * settings.samples_per_video)
        verdicts = pairs / 6 + min(settings.held_out_captions, size.videos * 4)
        return self._cost(verdicts * self._verdict(plan), starts=10, disk=10e6)

    def caption_split(self, plan: Plan, job: PendingJob) -> Cost:
        return self._captioning(
            plan, job.wildcards["system"], _videos(plan, job.wildcards["split"])
        )

    def _captioning(self, plan: Plan, name: str, videos: float) -> Cost:
        system, operations, fast = plan.system(name), 0.0, False
        width = system.consensus.samples if system.consensus else 4 * system.decoding.beam
        for member in plan.experiment.trained_members(name):
            net = self._captioner(plan, plan.system(member))
            operations += len(plan.experiment.seeds(member)) * (net.video + width * net.caption)
            fast |= net.is_pretrained
        operations += JUDGED * _GROUNDING if system.consensus and system.consensus.grounding else 0
        return self._cost(videos * operations, 1.5 + videos / 50 * bool(system.consensus), 0, fast)

    def calibrate_confidence(self, plan: Plan, job: PendingJob) -> Cost:
        videos = _videos(plan, "val")
        sampling = self._captioning(plan, job.wildcards["system"], videos)
        judging = self._cost(videos * (self._verdict(plan) + _GROUNDING), starts=1.5)
        return Cost(sampling.seconds + judging.seconds, on_gpu=judging.on_gpu)

    def caption_library(self, plan: Plan, job: PendingJob) -> Cost:
        """A bundle from elsewhere is taken to be as large as `pretrained`."""
        videos, name = plan.catalog.total / plan.dataset.shards, job.wildcards["system"]
        if name in plan.experiment.systems and not plan.system(name).source:
            sets = [plan.feature_set(each) for each in plan.experiment.feature_sets([name])]
            captioning = self._captioning(plan, name, videos)
        else:
            sets = [plan.feature_set(each) for each in ("vlm", plan.dataset.grounding.features)]
            captioning = self._captioning(plan, "vlm_zero_shot", 2 * videos)
        seeing = sum(_rows(plan, s) * self._backbone(s).operations for s in sets if s.backbone)
        cost = self._cost(videos * (1.5 * seeing + _GROUNDING), fast=True)
        decoding = videos * _footage(plan.whole, 3.0).decoding
        return Cost(captioning.seconds + cost.seconds + decoding, on_gpu=cost.on_gpu)

    def write_library(self, plan: Plan, job: PendingJob) -> Cost:
        return self._cost(starts=1 + plan.catalog.total / 100, disk=plan.catalog.total * 15e3)

    def score_captions(self, plan: Plan, job: PendingJob) -> Cost:
        arguments = scores.scoring(plan, _Wildcards(**job.wildcards))
        part, trained = job.wildcards["part"], plan.experiment.trained_members
        videos = _videos(plan, part) if part in SPLITS else plan.catalog.size.videos
        seeds = [len(plan.experiment.seeds(row)) * bool(trained(row)) for row in arguments["rows"]]
        captions = videos * sum(1 + count * (count > 1) for count in seeds)
        return self._cost(
            captions * self._verdict(plan), 3 + 4 * arguments["java"] + captions / 500
        )

    def write_report(self, plan: Plan, job: PendingJob) -> Cost:
        shown = min(_videos(plan, "test"), 200)
        return self._cost(starts=2 + shown / 20, disk=shown * 60e3)


class _Captioner(NamedTuple):
    video: float  # Operations to encode one,
    caption: float  # and to read or write one.
    size: float  # Bytes.
    is_pretrained: bool


class _Wildcards(NamedTuple):
    dataset: str
    selection: str
    part: str


def wall_time(costs: Iterable[tuple[PendingJob, Cost]], cores: int, gpus: int) -> float:
    """With the cores and the GPUs kept busy. No job is shared among more than its threads."""
    costs = list(costs)
    on_gpus = sum(cost.seconds for _, cost in costs if cost.on_gpu)
    on_cores = sum(cost.seconds for _, cost in costs if not cost.on_gpu)
    longest = max((cost.seconds / job.threads for job, cost in costs), default=0)
    return max(on_cores / cores, on_gpus / max(gpus, 1), longest)


def span(seconds: float) -> str:
    for unit, length, least in (("days", 86_400, 2), ("h", 3600, 1.5), ("min", 60, 1.5)):
        if (count := seconds / length) >= least:
            return f"{count:.1f} {unit}" if count < 10 and unit != "min" else f"{count:.0f} {unit}"
    return f"{seconds:.0f} s"


def _weights_in_name(model: str) -> float:
    """Of a language model, such as Qwen2-VL-2B-Instruct; or 0."""
    found = re.search(r"[-_](\d+(?:\.\d+)?)([MB])(?![a-z0-9])", Path(model).name, re.IGNORECASE)
    return float(found[1]) * (1e6 if found[2] in "Mm" else 1e9) if found else 0


def _visual_tokens(tower: VlmTowerSettings) -> float:
    return (tower.size / (64 if "SmolVLM" in tower.model else 28)) ** 2


def _new(plan: Plan, job: PendingJob) -> list[Source]:
    """A shard's clips, less those that are in the cache if only its clips have changed."""
    sources, index = plan.catalog.shard(job.wildcards["shard"]), Path(job.outputs[0])
    only_clips = index.exists() and all(reason.endswith("sources") for reason in job.reasons)
    known = set(ShardIndex.load(index).keys.values()) if only_clips else set()
    return [source for source in sources if source.key not in known]


@cache
def _footage(plan: Plan, fps: float) -> Footage:
    if plan.dataset.synthetic or plan.catalog.files is None:
        return Footage()
    splits = plan.splits(*SPLITS, captioned=False)
    return sample_footage([each for split in splits for each in plan.catalog.sources(split)], fps)


def _rows(plan: Plan, settings: FeatureSettings) -> float:
    if settings.backbone is None:
        return min(settings.frames or 32, 32)
    frames = _footage(plan.whole, settings.fps).length * settings.fps
    return min(
        settings.frames or math.inf, math.ceil(frames / getattr(settings.backbone, "stride", 1))
    )


def _videos(plan: Plan, split: Any) -> int:
    return len(plan.catalog.corpus.split(split))


def _captions(plan: Plan, split: Any) -> int:
    return sum(len(clip.captions) for clip in plan.catalog.corpus.split(split))


@cache
def _words(plan: Plan) -> float:
    """In the average caption, with its end."""
    captions = [text for clip in plan.catalog.corpus.clips[:500] for text in clip.captions]
    return 1 + sum(len(text.split()) for text in captions) / len(captions) if captions else 15
