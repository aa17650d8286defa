"""What jobs will cost: how much work each has, times what a trial of that work took."""

import io
import logging
import math
import multiprocessing
import os
import platform
import shutil
import time
from collections.abc import Iterable
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from vidcap import __version__
from vidcap.config.features import FeatureSettings
from vidcap.config.rewards import PenaltySettings
from vidcap.config.training import RlSettings, XeSettings
from vidcap.corpus.clips import SPLITS
from vidcap.errors import VidcapError
from vidcap.files.digests import digest
from vidcap.files.formats import read_json, write_json
from vidcap.project import scores, transfer
from vidcap.project.adapter import PendingJob
from vidcap.project.plan import Plan, plan_of
from vidcap.project.project import Project
from vidcap.project.shards import ShardIndex
from vidcap.systems.consensus import JUDGED
from vidcap.systems.system import AGREEING_SAMPLES
from vidcap.video.sampling import choose
from vidcap.video.source import BadVideoError, Source

TRIALS = Path(".snakemake/vidcap/trials")
# Work that is mostly Python's is counted in starts: the time that importing PyTorch takes.
# These rules take so many, and so many more for each training video.
_STARTS = {
    "render_videos": (0.5, 0.01),
    "train_tagger": (1.5, 0.003),
    "tag_out_of_fold": (3, 0.012),
    "tag_videos": (1.3, 0),
    "sample_captions": (2, 0.01),
    "write_report": (2, 0),
    "write_library": (1, 0.01),
}
_TRIAL_CAPTIONS = 20_000
logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Cost:
    seconds: float = 0  # On one core, or on one GPU.
    disk: float = 0
    on_gpu: bool = False
    untimed: str | None = None  # Why the seconds leave out its network.


class Estimator:
    """Each public method costs the rule of its name. Unless `tries`, it only recalls trials."""

    def __init__(self, project: Project, tries: bool) -> None:
        self._project, self._tries = project, tries
        self._failed: dict[Path, str] = {}
        self._on_gpu, self._start = False, 3.0
        with suppress(VidcapError):
            self._start = self._trial("start", "PyTorch's start", [])["seconds"]

    def __call__(self, job: PendingJob) -> Cost:
        if "dataset" not in job.wildcards or not job.outputs:
            return Cost()
        plan, self._on_gpu = plan_of(self._project, job.wildcards["dataset"]), False
        if not hasattr(self, job.rule):
            each, more = _STARTS.get(job.rule, (0.5, 0))
            return Cost((each + more * plan.catalog.size.videos) * self._start)
        try:
            cost: Cost = getattr(self, job.rule)(plan, job)
        except VidcapError as error:
            return Cost(self._start, untimed=str(error))
        return replace(cost, seconds=cost.seconds + 1.3 * self._start, on_gpu=self._on_gpu)

    def decode_videos(self, plan: Plan, job: PendingJob) -> Cost:
        clip, count = _footage(plan.whole, float(job.wildcards["fps"])), len(_new(plan, job))
        kept = count * clip.stored * self._project.config.keep_frames
        return Cost(count * clip.decoding - 0.8 * self._start, kept)

    def extract_features(self, plan: Plan, job: PendingJob) -> Cost:
        return self._extraction(plan, job.wildcards["features"], len(_new(plan, job)))

    def mine_entities(self, plan: Plan, job: PendingJob) -> Cost:
        clips = plan.catalog.corpus.split(job.wildcards["split"])  # type: ignore[arg-type]
        each = 1 / 400 if plan.dataset.entities.miner == "stanza" else 1 / 6000
        return Cost((sum(len(clip.captions) for clip in clips) * each - 0.6) * self._start)

    def train_captioner(self, plan: Plan, job: PendingJob) -> Cost:
        model, size = plan.model(job.wildcards["model"]), plan.catalog.size
        rl = model.system.rl if model.objective == "rl" else None
        loop = rl or model.system.xe
        assert loop is not None
        trial = self._captioner(plan, model.name.removesuffix(".xe"), loop)
        epochs = min(loop.epochs, 4 * loop.patience)  # A long schedule stops early.
        captions = min(size.captions / size.videos, loop.epoch_captions or math.inf)
        steps = epochs * size.videos * math.ceil(captions / loop.captions_per_video)
        validated = (epochs + loop.validate_start) * _videos(plan, "val")
        seconds = trial["load"] + steps * trial["step"] + validated * trial["search"]
        if rl and rl.entailment:
            samples = steps * loop.captions_per_video + validated
            seconds += self._verdicts(plan, samples, rl.entailment)
        return Cost(seconds, trial["bytes"])

    train_captioner_rl = train_captioner

    def distil_entailment(self, plan: Plan, job: PendingJob) -> Cost:
        settings, size = plan.dataset.entailment.distillation, plan.catalog.size
        pairs = min(settings.pairs, size.captions * settings.samples_per_video)
        verdicts = pairs / 6 + min(settings.held_out_captions, size.videos * 4)
        return Cost(self._verdicts(plan, verdicts) + 10 * self._start, 10e6)

    def caption_split(self, plan: Plan, job: PendingJob) -> Cost:
        videos = _videos(plan, job.wildcards["split"])
        return Cost(self._captioning(plan, job.wildcards["system"], videos))

    def calibrate_confidence(self, plan: Plan, job: PendingJob) -> Cost:
        videos = min(_videos(plan, "val"), 400)
        captions = min(5 * videos, 400)  # A small split adds its next best ones.
        sampling = self._captioning(plan, job.wildcards["system"], videos, AGREEING_SAMPLES)
        grounded = self._grounding(plan, captions) if plan.dataset.grounding.in_confidence else 0
        return Cost(sampling + grounded + self._verdicts(plan, captions))

    def caption_library(self, plan: Plan, job: PendingJob) -> Cost:
        return self._from_videos(plan, job, plan.catalog.total / plan.dataset.shards)

    def describe_split(self, plan: Plan, job: PendingJob) -> Cost:
        return self._from_videos(plan, job, _videos(plan, job.wildcards["split"]))

    def _from_videos(self, plan: Plan, job: PendingJob, videos: float) -> Cost:
        """A bundle from elsewhere is taken to be as large as `pretrained`."""
        system = plan.system(name := job.wildcards["system"])
        if system.describer or system.source:
            name, videos = "vlm", 2 * videos  # Its frames are larger, and its captions longer.
        sets = plan.experiment.feature_sets([name])
        seeing = sum(self._extraction(plan, each, videos).seconds for each in sets)
        return Cost(seeing + self._captioning(plan, name, videos))

    def score_captions(self, plan: Plan, job: PendingJob) -> Cost:
        part, trained = job.wildcards["part"], plan.experiment.trained_members
        videos = _videos(plan, part) if part in SPLITS else plan.catalog.size.videos
        rows = scores.rows(plan, job.wildcards["selection"], part)
        seeds = [len(plan.experiment.seeds(row)) * bool(trained(row)) for row in rows]
        captions = videos * sum(1 + count * (count > 1) for count in seeds)
        starts = 4 * bool(shutil.which("java")) + captions / 1000
        return Cost(self._verdicts(plan, captions) + starts * self._start)

    def _extraction(self, plan: Plan, name: str, videos: float) -> Cost:
        settings = plan.feature_set(name)
        trial, rows = self._backbone(plan, name), videos * _rows(plan, settings)
        reading = _footage(plan.whole, settings.fps).decoding * (0.6 if settings.streams else 0.3)
        seconds = trial["load"] + rows * trial["row"] + videos * reading
        return Cost(seconds, 8 * rows * trial["width"])  # In the cache, and in the split's file.

    def _captioning(self, plan: Plan, name: str, videos: float, samples: int = 0) -> float:
        """Or with `samples`, drawing only those."""
        consensus = plan.system(name).consensus
        seconds = videos * self._start / 50 if consensus else 0
        if consensus and consensus.grounding:
            seconds += self._grounding(plan, videos * JUDGED)
        for member in plan.experiment.trained_members(name):
            trial = self._captioner(plan, member, None)
            seeds = len(plan.system(name).seeds or plan.experiment.seeds(member))
            drawn = samples or (consensus.samples if consensus else 0)
            # An ensemble searches once together, and once with each seed alone.
            each = 0 if samples else trial["search"] * min(seeds, 2)
            each += trial["sample"] * drawn / AGREEING_SAMPLES
            seconds += trial["load"] + videos * seeds * each
        return seconds

    def _grounding(self, plan: Plan, captions: float) -> float:
        """A caption costs SigLIP a third of what a frame does."""
        trial = self._backbone(plan, plan.dataset.grounding.features)
        return trial["load"] + captions * _variety(plan) * trial["row"] / 3

    def _verdicts(self, plan: Plan, count: float, penalty: PenaltySettings | None = None) -> float:
        """The search for one stops at the first reference that entails, or at a cached answer."""
        nli, size = plan.dataset.entailment, plan.catalog.size
        own = type(nli)(model=nli.model, revision=nli.revision)
        trial = self._trial("entailment", nli.model, _captions(plan.whole), nli=own)
        pairs = 1 + 0.25 * size.captions / size.videos if size.videos else 5
        pairs = 0.25 if penalty and penalty.classifier == "distilled" else pairs
        return trial["load"] + count * _variety(plan) * pairs * trial["pair"]

    def _backbone(self, plan: Plan, name: str) -> dict[str, float]:
        settings = plan.feature_set(name)
        if settings.backbone is None:
            return {"load": 0, "row": 0, "width": settings.width or 1024}
        return self._trial("backbone", f"the features {name}", [], features=settings)

    def _captioner(
        self, plan: Plan, name: str, loop: XeSettings | RlSettings | None
    ) -> dict[str, float]:
        plan = plan.whole
        system, captions = plan.system(name), _captions(plan)
        settings = transfer.captioner_of(plan, name, system, plan.experiment.seeds(name)[0])
        # An untrained model would write on to its limit.
        words = 1 + sum(len(each.split()) for each in captions) / len(captions)
        length = min(settings.max_length, round(1.3 * words))
        thinning = max(plan.catalog.size.captions // len(captions), 1)
        rows = max(_rows(plan, plan.feature_set(each)) for each in system.features)
        width = sum(self._backbone(plan, each)["width"] for each in system.features)
        if loop:  # Only what a step's time depends on, so that other changes need no new trial.
            keys = {"batch_videos", "captions_per_video", "baseline", "gamma", "kl"}
            loop = type(loop)(**loop.model_dump(include=keys))
        return self._trial(
            "captioner",
            f"{'training' if loop else 'captioning with'} {name}",
            captions,
            settings=settings.model_copy(update={"max_length": length}),
            text=system.text.model_copy(
                update={"min_count": -(-system.text.min_count // thinning)}
            ),
            shape=(math.ceil(rows), int(width)),
            loop=loop,
            decoding=type(system.decoding)(beam=1) if loop else system.decoding,
            samples=0 if loop else AGREEING_SAMPLES,
        )

    def _trial(self, name: str, what: str, captions: list[str], **arguments: Any) -> Any:
        """The figures of a function of `trials`, which runs once for a project and a machine."""
        device = self._project.config.device
        machine = platform.node(), device, os.environ.get("CUDA_VISIBLE_DEVICES"), __version__
        key = digest([name, machine, len(captions).bit_length(), repr(arguments)])
        path = TRIALS / f"{key}.json"
        if self._tries and not (path.exists() or path in self._failed):
            logger.info("Timing %s", what)
            os.environ["HF_HUB_OFFLINE"] = "1"  # A trial never downloads.
            context = multiprocessing.get_context("forkserver")
            context.set_forkserver_preload(["vidcap.project.trials"])
            try:
                with ProcessPoolExecutor(1, context) as process:
                    figures = process.submit(_run, name, device, captions, arguments).result()
            except Exception as error:  # A user's network may raise anything, or run out of memory.
                self._failed[path] = f"{what}: {str(error).strip() or repr(error)}".splitlines()[0]
            else:
                write_json(path, figures)
        if not path.exists():
            raise VidcapError(self._failed.get(path, what))
        figures = read_json(path)
        self._on_gpu |= figures["on_gpu"]
        return figures


def _run(*arguments: Any) -> dict[str, float]:
    from vidcap.project.trials import run  # Only the trial's process needs PyTorch.

    return run(*arguments)


def kind(job: PendingJob) -> str:
    """Jobs of one kind differ only in their seed, split or shard."""
    subject = next(filter(None, map(job.wildcards.get, ("model", "system", "features"))), "")
    return f"{job.rule} {subject}"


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


def _new(plan: Plan, job: PendingJob) -> list[Source]:
    """A shard's clips, less those that are in the cache if only its clips have changed."""
    sources, index = plan.catalog.shard(job.wildcards["shard"]), Path(job.outputs[0])
    only_clips = index.exists() and all(reason.endswith("sources") for reason in job.reasons)
    known = set(ShardIndex.load(index).keys.values()) if only_clips else set()
    return [source for source in sources if source.key not in known]


class _Footage(NamedTuple):
    """A dataset's average clip. The defaults are those of the demo's."""

    length: float = 1.3  # Seconds.
    decoding: float = 0.03  # Seconds of work.
    stored: float = 30_000  # Bytes of frames.


@cache
def _footage(plan: Plan, fps: float) -> _Footage:
    """From the first seconds of a few clips."""
    if plan.dataset.synthetic or plan.catalog.files is None:
        return _Footage()
    from vidcap.video.compressed import compress
    from vidcap.video.reader import duration

    splits, found = plan.splits(*SPLITS, captioned=False), []
    sources = [each for split in splits for each in plan.catalog.sources(split)]
    for source in (sources[index] for index in choose(len(sources), 12, "even")):
        with suppress(BadVideoError):
            start, frames = source.start or 0, io.BytesIO()
            length = duration(source.path, source.end, fps) - start
            part, before = min(length, 4.0), time.thread_time()
            compress(source.path, fps, start, start + part, frames)
            seconds = time.thread_time() - before
            found.append((length, seconds * length / part, frames.tell() * length / part))
    return _Footage(*(sum(column) / len(found) for column in zip(*found, strict=True)))


def _rows(plan: Plan, settings: FeatureSettings) -> float:
    if settings.backbone is None:
        return min(settings.frames or 32, 32)
    frames = _footage(plan.whole, settings.fps).length * settings.fps
    rows = math.ceil(frames / getattr(settings.backbone, "stride", 1))
    return min(settings.frames or math.inf, rows)


def _videos(plan: Plan, split: Any) -> int:
    return len(plan.catalog.corpus.split(split))


@cache
def _captions(plan: Plan) -> list[str]:
    """An even sample of the dataset's."""
    found = [caption for clip in plan.catalog.corpus.clips for caption in clip.captions]
    return (
        found[:: len(found) // _TRIAL_CAPTIONS + 1]
        or ["a person does a thing, and then another"] * 3
    )


def _variety(plan: Plan) -> float:
    """The share of captions that are not repeats, whose answers would be cached."""
    return len(set(_captions(plan.whole))) / len(_captions(plan.whole))
