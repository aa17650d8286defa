"""Ways in which a result could be wrong or stale, and look right."""

import os
import shutil

import numpy as np
import pytest

from tests.workflow.project import TABLE, edit, jobs_in
from tests.workflow.small import CLIPS, PLUGINS
from vidcap.features.file import FeatureFile

VAL = "results/mine/features/tiny/val.h5"
WEIGHTS = "results/mine/models/xe/seed1/weights.safetensors"
_MEDDLING = """
import os, shutil
include: {snakefile!r}
onstart:
    {action}
"""


def run_while(project, action, *targets, **options):
    """Snakemake does `action` after it has planned its jobs, and before it starts any."""
    snakefile = str(project.source / "Snakefile")
    (project / "meddling.smk").write_text(_MEDDLING.format(snakefile=snakefile, action=action))
    return project.snakemake(*targets, "-s", "meddling.smk", **options)


@pytest.mark.parametrize(
    "action",
    [
        "shutil.copy('data/videos/clip0001.mp4', 'data/videos/clip0002.mp4')",
        "os.remove('data/videos/clip0002.mp4')",
    ],
)
def test_a_video_that_is_replaced_or_gone_while_a_run_lasts_leaves_no_trace(fresh, built, action):
    output = run_while(fresh, action, VAL, fails=True)
    assert "clip0002.mp4 has changed, gone or become unreadable" in output
    shutil.copy(built / "data/videos/clip0002.mp4", fresh / "data/videos")
    fresh.snakemake(VAL)
    ours, right = (FeatureFile(each / VAL).read("clip0002") for each in (fresh, built))
    np.testing.assert_allclose(ours, right, atol=1e-5)


@pytest.mark.parametrize("change", ["caption", "setting"])
def test_a_change_is_seen_behind_deleted_files_and_without_snakemakes_own(project, change):
    for folder in (".snakemake", "results/mine/corpus", "results/mine/models"):
        shutil.rmtree(project / folder)
    assert project.pending() == set()
    if change == "caption":
        edit(project / "data/captions.csv", "clip0000,", "clip0000,today ")
    else:
        project.configure(systems={"xe": {"xe": {"epochs": 3}}})
    assert {"train_captioner xe 1", "write_table"} <= project.pending()


@pytest.mark.parametrize("file", ["helpers/scale.py", "lab/__init__.py"])
def test_a_namespace_package_and_a_parent_package_are_part_of_a_plugin(fresh, file):
    files = {
        "helpers/scale.py": "SCALE = 1\n",
        "lab/__init__.py": "SCALE = 1\n",
        "lab/nets/__init__.py": "",
        "lab/nets/own.py": "import helpers.scale\n" + PLUGINS.read_text(),
    }
    for name, text in files.items():
        (fresh / name).parent.mkdir(exist_ok=True)
        (fresh / name).write_text(text)
    fresh.configure(features={"colours": {"backbone": "lab.nets.own:Colours"}})
    target = "results/mine/features/colours/shards/val-0.json"
    fresh.snakemake(target)
    edit(fresh / file, "1", "2")
    assert fresh.pending(target) == {"extract_features colours val-0"}


def test_swapping_the_names_of_two_arrays_imports_them_again(fresh):
    (fresh / "arrays").mkdir()
    for number in range(CLIPS):
        np.save(fresh / f"arrays/clip{number:04}.npy", np.full((2, 3), number, np.float32))
    fresh.configure(features={"arrays": {"path": "arrays"}})
    target = "results/mine/features/arrays/val.h5"
    fresh.snakemake(target)
    for old, new in [("clip0002", "x"), ("clip0009", "clip0002"), ("x", "clip0009")]:
        (fresh / f"arrays/{old}.npy").rename(fresh / f"arrays/{new}.npy")
    fresh.snakemake(target)
    assert FeatureFile(fresh / target).read("clip0002")[0, 0] == 9


def test_damaged_weights_are_trained_again_and_a_bundle_that_lacks_a_file_is_remade(project):
    bundle, right = "results/mine/bundles/xe", (project / WEIGHTS).read_bytes()
    times = (project / WEIGHTS).stat()
    (project / WEIGHTS).write_bytes(right[:-1] + bytes([right[-1] ^ 1]))
    os.utime(project / WEIGHTS, ns=(times.st_atime_ns, times.st_mtime_ns))
    assert "train_captioner xe 1" in jobs_in(project.snakemake(bundle))
    (bundled,) = (project / bundle).glob("models/**/weights.safetensors")
    assert bundled.read_bytes() == right

    bundled.unlink()
    assert project.pending(bundle) == {"write_bundle xe"}


def test_a_bundles_edited_card_outlasts_failed_and_finished_rebuilds(project):
    project.snakemake(bundle := "results/mine/bundles/xe")
    card, licence = project / bundle / "README.md", project / bundle / "LICENSE"
    card.write_text(mine := f"By me.\n{card.read_text()}")
    licence.write_text("MIT")
    assert project.pending(bundle) == set()

    broken = project.with_own_source(project / "source")
    edit(
        broken.source / "workflow/scripts/write_bundle.py",
        "    card = ",
        "    exit(1)\n    card = ",
    )
    broken.snakemake(bundle, "--force", fails=True)
    for _ in range(2):
        project.snakemake(bundle, "--force")
    project.vidcap("clean")
    assert (card.read_text(), licence.read_text()) == (mine, "MIT")
    licence.unlink()
    assert project.pending(bundle) == set()


def test_a_misnamed_config_is_not_ignored(fresh):
    (fresh / "vidcap.yaml").rename(fresh / "vidcap.yml")
    assert "vidcap.yml is not read. Rename it vidcap.yaml" in fresh.snakemake("-n", fails=True)


def test_a_mended_videos_warning_goes(project):
    report, video = "results/mine/data_report.tsv", project / "data/videos/clip0005.mp4"
    whole = video.read_bytes()
    video.write_bytes(b"")
    project.snakemake(report)
    assert "clip0005" in (project / report).read_text()
    video.write_bytes(whole)
    project.snakemake(report)
    assert "clip0005" not in (project / report).read_text()


def test_a_warning_about_the_annotations_follows_them(project):
    report, captions = "results/mine/data_report.tsv", project / "data/captions.csv"
    rows = captions.read_text()
    for count in (1, 2):  # Rows that name no video leave the corpus as it is.
        captions.write_text(rows + ",a red square,train\n" * count)
        project.snakemake(report)
        assert f"{count} of {112 + count} rows are left out" in (project / report).read_text()


def test_a_killed_jobs_partial_files_are_removed(project):
    partials = [
        project / "results/mine/corpus/.val.json.0123abcd.partial",
        project / "results/mine/models/xe/seed1/.resume.safetensors.0123abcd.partial",
    ]
    for partial in partials:
        partial.touch()
    project.snakemake("results/mine/corpus/val.json", "--force")
    assert [partial.exists() for partial in partials] == [False, True]
    project.vidcap("clean")
    assert not partials[1].exists()


def test_reordering_caption_rows_reruns_nothing(project):
    header, *rows = (project / "data/captions.csv").read_text().splitlines()
    (project / "data/captions.csv").write_text("\n".join([header, *reversed(rows)]))
    assert project.pending(TABLE) == set()
