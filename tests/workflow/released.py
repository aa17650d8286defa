"""A small project, made by the code of an earlier release as git's history has it."""

import csv
import io
import shutil
import subprocess
import tarfile
from pathlib import Path

import numpy as np
import pytest

from tests.video.synthetic import write_video
from tests.workflow.project import ROOT, compiled, edit
from vidcap.config.read import read_config

FIRST = "187ad6ed24bea0efb4d1fb94caf8fc6bb15b93f6"
SECOND = "ba89a7e5aef473487b9cdc88bad53d8689175ad1"
BUNDLES = ("results/mine/bundles/cident_rl", "results/mine/bundles/agreed")
TABLE = "results/tables/mine.val.tsv"
SCORES = "results/mine/scores/val.json"
COLOURS = "results/demo/features/colours/val.h5"  # Synthetic clips, and a user's own backbone.
HD = "results/hd/frames/3fps/train-0.json"
TARGETS = (SCORES, *BUNDLES, COLOURS, HD)
DATA_REPORT = "results/mine/data_report.tsv"
REPORT = "results/reports/mine.html"
RATING = "results/mine/human/cident_rl.vs.agreed/key.json"
CAPTIONS = "results/mine/captions/*/val.json"
LIBRARY = "results/mine/library/cident_rl.parquet"  # Only the second release made these two.
TUNED = "results/mine/captions/vlm/val.json"
VIDEO = "data/videos/clip0002.mp4"

EDITION_1 = read_config(Path(__file__).parents[2] / "docs/examples/edition1.yaml")

_CONFIG = {
    "features": {
        "arrays": {"path": "data/arrays"},
        "colours": {"backbone": "lab.colours:Colours"},
    },
    "systems": {
        "cident_rl": {"rl": {"entailment": {"classifier": "distilled"}}},
        "agreed": {"members": ["xe", "entity_gru"], "consensus": {"samples": 4, "splices": 1}},
        "mean_gru": {"captioner": {"name": "mean_gru:MeanGru", "hidden": 8}}
        | {"features": "arrays", "xe": {"epochs": 1}},
    },
    "datasets": {
        "mine": {
            "systems": ["cident_rl", "agreed", "mean_gru"],
            "shards": 1,
            "entailment": {
                "distillation": {"samples_per_video": 2, "pairs": 60}
                | {"held_out_captions": 8, "epochs": 1}
            },
        },
        "demo": {"synthetic": 20, "shards": 1},
        "hd": {"annotations": "hd/captions.csv", "videos": "hd", "shards": 1},
    },
}
_COLOURS = """
from lab.scale import SCALE
from vidcap.features.backbone import ImageBackbone


class Colours(ImageBackbone):
    def prepare(self, image):
        return image / SCALE

    def embed(self, inputs):
        return inputs.mean((2, 3))
"""


def check_out(commit, folder, clone=ROOT):
    """Put a release's files in `folder`. A shallow clone fetches them, and nothing skips."""

    def git(*arguments):
        return subprocess.run(["git", "-C", clone, *arguments], capture_output=True)

    if git("cat-file", "-e", commit).returncode:
        git("fetch", "origin", commit)
    if (done := git("archive", commit)).returncode:
        pytest.fail(f"The upgrade tests need the commit {commit}. Run `git fetch --unshallow`.")
    with tarfile.open(fileobj=io.BytesIO(done.stdout)) as archive:
        archive.extractall(folder, filter="data")
    compiled(folder)


def follow_changelog(project):
    """Take the steps that keep a release's results."""
    if "edition: 2" in (project / "vidcap.yaml").read_text():
        edit(project / "vidcap.yaml", "    edition: 2\n", "")
    else:
        project.configure(**EDITION_1["any"])


def build(project, commit):
    """Turn a copy of the small project into one that takes every kind of stage, and build it."""
    project.configure(**_CONFIG)
    shutil.copy(project.source / "docs/examples/mean_gru.py", project.folder)
    (project / "lab").mkdir()
    (project / "lab/__init__.py").write_text("VERSION = 1\n")
    (project / "lab/colours.py").write_text(_COLOURS)
    (project / "lab/scale.py").write_text("SCALE = 255\n")

    # Without a test split there are fewer jobs.
    captions = project / "data/captions.csv"
    captions.write_text(captions.read_text().replace(",test", ",train"))
    with captions.open() as rows:
        ids = sorted({row["video"] for row in csv.DictReader(rows)})
    for number, id in enumerate(ids):
        path = project / f"data/arrays/{'ba'[number % 2]}/{id}.npy"
        path.parent.mkdir(parents=True, exist_ok=True)
        np.save(path, np.random.default_rng(number).random((2, 4), np.float32))

    (project / "hd").mkdir()
    write_video(project / "hd/untagged.mp4", 4, size=(1280, 720))
    write_video(project / "hd/small.mp4", 4)
    (project / "hd/captions.csv").write_text(
        "video,caption,split\nuntagged,a corner,train\nsmall,a corner,train\n"
    )

    if commit == SECOND:
        from tests.models.tiny_vlm import save_tiny_vlm

        tower = save_tiny_vlm(project / "models/vlm") | {"model": "./models/vlm"}
        tuned = {"captioner": {"max_length": 8}, "xe": {"epochs": 1}}
        project.configure(features={"vlm": {"backbone": tower}}, systems={"vlm": tuned})
        project.configure_dataset(edition=2)
    project.snakemake(
        *TARGETS, TABLE, DATA_REPORT, REPORT, RATING, *[LIBRARY, TUNED] * (commit == SECOND)
    )
    (project / "captions.txt").write_text(captions_of_bundles(project))


def captions_of_bundles(project):
    code = "import sys, vidcap\nfor b in sys.argv[2:]: print(vidcap.load(b).caption(sys.argv[1]))"
    return project.python(code, VIDEO, *BUNDLES)
