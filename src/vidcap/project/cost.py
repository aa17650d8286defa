"""What jobs will cost: how much work each has, times what a trial of that work took."""

import logging
import math
import multiprocessing
import os
import platform
from collections.abc import Iterable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from vidcap import __version__
from vidcap.config.systems import SystemSettings
from vidcap.errors import VidcapError
from vidcap.files.digests import digest
from vidcap.files.formats import read_json, write_json
from vidcap.project import scores, transfer
from vidcap.project.adapter import PendingJob
from vidcap.project.params import only
from vidcap.project.plan import Plan, plan_of
from vidcap.project.project import Project
from vidcap.project.shards import ShardIndex
from vidcap.project.systems import nli_settings
from vidcap.systems.system import AGREEING_SAMPLES
from vidcap.video.source import Source

TRIALS = Path(".snakemake/vidcap/trials")
_START = 4  # Seconds in which a job imports PyTorch.
# These rules' work is minor, and has no trial: seconds for each training video, as measured.
_UNTRIED = {
    "render_videos": 0.03,
    "mine_entities": 0.01,
    "train_tagger": 0.01,
    "tag_out_of_fold": 0.04,
    "sample_captions": 0.03,
}


@dataclass(frozen=True)
class Cost:
    seconds: float = 0  # On one core, or on one GPU.
    disk: float = 0
    on_gpu: bool = False
    untimed: str | None = None  # Why the seconds leave out its network.

    def __add__(self, other: "Cost") -> "Cost":
        on_gpu, untimed = self.on_gpu or other.on_gpu, self.untimed or other.untimed
        return Cost(self.seconds + other.seconds, self.disk + other.disk, on_gpu, untimed)


class Estimator:
    """Each public method costs the rule of its name. Unless `tries`, it only recalls trials."""

    def __init__(self, project: Project, tries: bool) -> None:
        self._project, self._tries, self._failed = project, tries, dict[Path, str]()

    def __call__(self, job: PendingJob) -> Cost:
        if "dataset" not in job.wildcards:
            return Cost()
        plan = plan_of(self._project, job.wildcards["dataset"])
        if not hasattr(self, job.rule):
            fixed = 1 if job.is_trivial else _START
            return Cost(fixed + _UNTRIED.get(job.rule, 0) * plan.catalog.size.videos)
        try:
            cost: Cost = getattr(self, job.rule)(plan, job)
        except VidcapError as error:
            return Cost(_START, untimed=str(error))
        return cost

    def decode_videos(self, plan: Plan, job: PendingJob) -> Cost:
        trial = self._trial("frames", "decoding", _clips(plan), float(job.wildcards["fps"]))
        count, kept = len(_new(plan, job)), self._project.config.keep_frames
        return Cost(1 + count * trial["clip"], count * trial["bytes"] * kept)

    def extract_features(self, plan: Plan, job: PendingJob) -> Cost:
        trial, count = self._features(plan, job.wildcards["features"]), len(_new(plan, job))
        size = 8 * count * trial["rows"] * trial["width"]  # In the cache, and in the split's file.
        return _timed(trial, clip=count) + Cost(disk=size)

    def train_captioner(self, plan: Plan, job: PendingJob) -> Cost:
        model, size = plan.model(job.wildcards["model"]), plan.catalog.size
        rl = model.system.rl if model.objective == "rl" else None
        loop, trial = rl or model.system.xe, self._captioner(plan, model.name, bool(rl))
        assert loop is not None
        epochs = min(loop.epochs, 4 * loop.patience)  # A long schedule stops early.
        captions = min(size.captions / size.videos, loop.epoch_captions or math.inf)
        steps = epochs * size.videos * math.ceil(captions / loop.captions_per_video)
        validated = (epochs + loop.validate_start) * _videos(plan, "val")
        greedy = validated / model.system.decoding.beam**0.5
        cost = _timed(trial, step=steps, search=greedy) + Cost(disk=trial["bytes"])
        if rl and rl.entailment:  # The distilled classifier leaves few samples to the NLI model.
            asked = 0.05 if rl.entailment.classifier == "distilled" else 1
            cost += self._verdicts(plan, asked * (steps * loop.captions_per_video + validated))
        return cost

    train_captioner_rl = train_captioner

    def distil_entailment(self, plan: Plan, job: PendingJob) -> Cost:
        settings, size = plan.dataset.entailment.distillation, plan.catalog.size
        pairs = min(settings.pairs, size.captions * settings.samples_per_video)
        return self._verdicts(plan, min(settings.held_out_captions, size.videos * 4), pairs)

    def caption_split(self, plan: Plan, job: PendingJob) -> Cost:
        videos = _videos(plan, job.wildcards["split"])
        return self._captioning(plan, job.wildcards["system"], videos)

    def calibrate_confidence(self, plan: Plan, job: PendingJob) -> Cost:
        videos = min(_videos(plan, "val"), 400)
        sampling = self._decoding(plan, job.wildcards["system"], sample=videos * AGREEING_SAMPLES)
        return sampling + self._verdicts(plan, min(5 * videos, 400))

    def caption_library(self, plan: Plan, job: PendingJob) -> Cost:
        return self._from_videos(plan, job, plan.catalog.total / plan.dataset.shards)

    def describe_split(self, plan: Plan, job: PendingJob) -> Cost:
        return self._from_videos(plan, job, _videos(plan, job.wildcards["split"]))

    def score_captions(self, plan: Plan, job: PendingJob) -> Cost:
        part, experiment = job.wildcards["part"], plan.experiment
        videos = sum(_videos(each, split) for each, split in scores.parts(plan, part))
        rows = [
            row.rpartition("/")[2] for row in scores.rows(plan, job.wildcards["selection"], part)
        ]
        seeds = [len(experiment.seeds(row)) for row in rows if experiment.trained_members(row)]
        captions = videos * (len(rows) + sum(count for count in seeds if count > 1))
        return self._verdicts(plan, captions) + Cost(10 + captions / 300)  # Java's part.

    def teach_split(self, plan: Plan, job: PendingJob) -> Cost:
        splits = [*plan.catalog.taught.values()]
        return self._from_videos(plan, job, sum(each == job.wildcards["split"] for each in splits))

    def _from_videos(self, plan: Plan, job: PendingJob, videos: float) -> Cost:
        """A model from elsewhere is taken to be as large as `vlm`, with twice the tokens."""
        system = plan.system(name := job.wildcards["system"])
        if system.is_served:
            raise VidcapError(f"{name} takes as long as its server does.")
        if system.describer or system.source:
            name, videos = "vlm", 2 * videos
        trials = (self._features(plan, each) for each in plan.experiment.feature_sets([name]))
        return sum((_timed(t, clip=videos) for t in trials), self._captioning(plan, name, videos))

    def _captioning(self, plan: Plan, name: str, videos: float) -> Cost:
        consensus = plan.system(name).consensus
        samples, ranking = (consensus.samples, 0.06) if consensus else (0, 0)
        decoding = self._decoding(plan, name, search=videos, sample=videos * samples)
        return decoding + Cost(1 + videos * ranking)

    def _decoding(self, plan: Plan, name: str, search: float = 0, sample: float = 0) -> Cost:
        """An ensemble searches once together, and once with each seed alone."""
        cost = Cost()
        for member in plan.experiment.trained_members(name):
            model, seeds = plan.experiment.model(member), len(plan.experiment.seeds(member))
            trial = self._captioner(plan, model.name, model.objective == "rl")
            cost += _timed(trial, search=search * seeds * min(seeds, 2), sample=sample * seeds)
        return cost

    def _verdicts(self, plan: Plan, count: float, labels: float = 0) -> Cost:
        """The search for one stops at the first reference that entails, or at a cached answer."""
        captions, size, nli = _captions(plan.whole), plan.catalog.size, nli_settings(plan)
        pairs = (1 + size.captions / max(size.videos, 1) / 2) * len(set(captions)) / len(captions)
        trial = self._trial("entailment", nli.model, captions, nli)
        return _timed(trial, pair=count * pairs, label=labels)

    def _features(self, plan: Plan, name: str) -> dict[str, float]:
        if (settings := plan.feature_set(name)).backbone is None:
            return {"rows": min(settings.frames or 32, 32), "width": settings.width or 1024}
        return self._trial("features", f"the features {name}", _clips(plan.whole), settings)

    def _captioner(self, plan: Plan, model: str, with_rl: bool) -> dict[str, float]:
        name, plan = model.removesuffix(".xe"), plan.whole
        system, captions = plan.system(name), _captions(plan)
        captioner = transfer.captioner_of(plan, name, system, plan.experiment.seeds(name)[0])
        words = sum(len(each.split()) + 1 for each in captions) / len(captions)
        length = min(captioner.max_length, round(1.3 * words))  # Untrained, it would write on.
        thinning = max(plan.catalog.size.captions // len(captions), 1)
        objective, keys = ("rl" if with_rl else "xe"), ("batch_videos", "captions_per_video")
        # Only what the time depends on, so that other changes need no new trial.
        tried = SystemSettings(
            captioner=captioner.model_copy(update={"max_length": length}),
            text=system.text.model_copy(
                update={"min_count": -(-system.text.min_count // thinning)}
            ),
            decoding=system.decoding,
            **{objective: only(getattr(system, objective), *keys, *["baseline", "kl"] * with_rl)},
        )
        sets = [self._features(plan, each) for each in system.features]
        shape = [max(each["rows"] for each in sets), sum(each["width"] for each in sets)]
        return self._trial("captioner", f"training {name}", captions, tried, shape)

    def _trial(
        self, name: str, what: str, sample: list[Any], *settings: object
    ) -> dict[str, float]:
        """The figures of a method of `Trial`, which runs once for a project and a machine."""
        device = self._project.config.device
        machine = platform.node(), device, os.environ.get("CUDA_VISIBLE_DEVICES"), __version__
        path = TRIALS / f"{digest([name, machine, repr(sample[:1]), repr(settings)])}.json"
        if self._tries and not (path.exists() or path in self._failed):
            logging.getLogger(__name__).info("Timing %s", what)
            os.environ["HF_HUB_OFFLINE"] = "1"  # A trial never downloads.
            context = multiprocessing.get_context("forkserver")
            context.set_forkserver_preload(["vidcap.project.trials"])
            try:
                with ProcessPoolExecutor(1, context) as process:
                    figures = process.submit(_run, name, device, sample, *settings).result()
            except Exception as error:  # A user's network may raise anything, or run out of memory.
                self._failed[path] = f"{what}: {str(error).strip() or repr(error)}".splitlines()[0]
            else:
                write_json(path, figures)
        if not path.exists():
            raise VidcapError(self._failed.get(path, what))
        return dict(read_json(path))


def _run(*arguments: Any) -> dict[str, float]:
    from vidcap.project.trials import Trial  # Only the trial's process needs PyTorch.

    return Trial.run(*arguments)


def _timed(trial: dict[str, float], **counts: float) -> Cost:
    seconds = trial["load"] + sum(trial[unit] * count for unit, count in counts.items())
    return Cost(_START + seconds, on_gpu=bool(trial["on_gpu"]))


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


def _videos(plan: Plan, split: Any) -> int:
    return len(plan.catalog.corpus.split(split))


@cache
def _clips(plan: Plan) -> list[Source]:
    """A few whose files are of middling size."""
    sources = [each for each in plan.catalog.all_sources() if each.verify]
    sources.sort(key=lambda each: each.path.stat().st_size)
    return sources[len(sources) // 2 :][:4]


@cache
def _captions(plan: Plan) -> list[str]:
    """An even sample of the dataset's."""
    found = [caption for clip in plan.catalog.corpus.clips for caption in clip.captions]
    return found[:: len(found) // 20_000 + 1] or ["a person does a thing, and then another"] * 3
