"""How the workflow scales: with the number of videos, and with more jobs than cores."""

import multiprocessing
import os
import random
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import yaml

from benchmarks.measure import Row, peak_megabytes, real_data, seconds
from vidcap.corpus.clips import Clip, Split, save_clips
from vidcap.features.file import write_features
from vidcap.files.formats import read_tsv

SNAKEFILE = Path(__file__).parents[1] / "Snakefile"
DRY_RUN_LIMIT = 10
MSRVTT800: dict[Split, int] = {"train": 600, "val": 60}
WORDS = [f"word{number}" for number in range(500)]


def run() -> list[Row]:
    with tempfile.TemporaryDirectory() as scratch:
        home = Path(scratch)
        return [
            *dry_runs(home / "msrvtt", 10_000),
            *dry_runs(home / "large", 35_000),
            *training(home / "training"),
            too_many_cores(home / "cores"),
        ]


def dry_runs(project: Path, videos: int) -> list[Row]:
    """MSR-VTT's whole table, over placeholder files. The first run also has to read each one."""
    data = project / "resources/msrvtt"
    (data / "videos").mkdir(parents=True)
    for number in range(videos):
        (data / f"videos/video{number}.mp4").write_text(str(number))
    if videos == 10_000 and (real := real_data()):
        shutil.copytree(real / "msrvtt", data / "annotations")
        note = "MSR-VTT's official annotations"
    else:
        rng = random.Random(0)
        rows = [f"video{n},{_caption(rng)}\n" for n in range(videos) for _ in range(10)]
        (data / "annotations").write_text("".join(["video,caption\n", *rows]))
        note = "10 generated captions a video"
    return [
        Row(
            f"dry run, {videos:,} videos, {which}",
            seconds(lambda: _snakemake(project, "-n", "--cores=8", "results/tables/msrvtt.tsv")),
            DRY_RUN_LIMIT,
            "s",
            note=f"against the limit; {note}",
        )
        for which in ("first", "again")
    ]


def training(folder: Path, times: int = 10) -> list[Row]:
    """Each size trains in a process of its own, so that its peak memory is its own."""
    measured = []
    for scale in (times, 1):
        _generate(folder / str(scale), scale)
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            measured.append(process.submit(_train, folder / str(scale)).result())
    (large_peak, large_epoch), (peak, epoch) = measured
    name = f"at {times} times msrvtt800"
    return [
        Row(f"training's peak memory {name}", large_peak, peak, "MB", note="the limit is 1.5"),
        Row(f"an epoch {name}", large_epoch, epoch, "s", note=f"linear growth is {times}"),
    ]


def too_many_cores(folder: Path, clips: int = 100) -> Row:
    """Decode the demo's clips and extract their features, on two real cores."""
    taken = {}
    for cores in (8, 2):
        project = folder / str(cores)
        project.mkdir(parents=True)
        config = {"datasets": {"demo": {"synthetic": clips, "shards": 8}}}
        (project / "vidcap.yaml").write_text(yaml.safe_dump(config))
        ready = ("results/demo/downloads.txt", "resources/demo/synthetic/captions.csv")
        _snakemake(project, "--cores=2", *ready)
        taken[cores] = _timed_features(project, cores)
    return Row("--cores 8 against --cores 2", taken[8], taken[2], "s", note="the limit is 1.15")


def _timed_features(project: Path, cores: int) -> float:
    target = "results/demo/features/resnet18/train.h5"
    return seconds(lambda: _snakemake(project, f"--cores={cores}", target))


def _snakemake(project: Path, *arguments: str) -> None:
    done = subprocess.run(
        [sys.executable, "-m", "snakemake", "-s", SNAKEFILE, *arguments],
        cwd=project,
        capture_output=True,
        text=True,
        preexec_fn=lambda: os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2]),
    )
    if done.returncode:
        raise SystemExit(done.stdout + done.stderr)


def _caption(rng: random.Random) -> str:
    return " ".join(rng.choices(WORDS, k=9))


def _generate(folder: Path, scale: int) -> None:
    """20 captions a clip, and enough features (600 MB at ten times) to show if they were held."""
    rng, noise = random.Random(0), np.random.default_rng(0)

    def features(ids: list[str]) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
        for id in ids:
            yield id, noise.random((16, 1536), np.float32), np.arange(16.0)

    for split, count in MSRVTT800.items():
        ids = [f"{split}{number:05}" for number in range(count * scale)]
        clips = [Clip(id, id, split, tuple(_caption(rng) for _ in range(20)), id) for id in ids]
        save_clips(folder / f"{split}.json", clips)
        write_features(folder / f"{split}.h5", features(ids))


def _train(folder: Path) -> tuple[float, float]:
    """The peak memory in MB, and the seconds of the second epoch with its validation."""
    import torch

    from vidcap.config.captioners import CAPTIONERS
    from vidcap.config.text import TextSettings
    from vidcap.config.training import XeSettings
    from vidcap.loop.run import Run
    from vidcap.text.vocabulary import Vocabulary
    from vidcap.training.data import SplitFiles
    from vidcap.training.xe import train_xe

    vocabulary = folder / "vocabulary.json"
    Vocabulary.build(WORDS, TextSettings(min_count=1)).save(vocabulary)
    train, val = (SplitFiles(folder / f"{s}.json", [folder / f"{s}.h5"]) for s in MSRVTT800)
    network = {"name": "lstm_attention", "hidden": 32, "embedding": 32, "projection": 32}
    settings = XeSettings(epochs=2, epoch_captions=2)
    run = Run(folder / "model", "benchmark", 1, torch.device("cpu"))
    train_xe(train, val, vocabulary, CAPTIONERS.validate(network), settings, run)

    first, second = (float(row["seconds"]) for row in read_tsv(run.history))
    return peak_megabytes(), second - first
