"""vidcap away from its checkout: from a wheel, and as a module of another workflow."""

import shutil
import sys
from dataclasses import replace

import pytest
import yaml

from tests.workflow.project import TABLE
from tests.workflow.small import CONFIG


@pytest.fixture
def installed(unbuilt, wheel, tmp_path):
    """An empty folder, in which `vidcap` is what a wheel installed."""
    return replace(unbuilt.at(tmp_path / "home"), source=wheel)


def test_from_a_wheel_to_a_caption_for_a_new_video(installed, unbuilt):
    installed.run([installed.source / "src/bin/vidcap", "init", "my clips"])
    project = installed.at(installed / "my clips")
    assert "executor: slurm" in (project / "profiles/slurm/config.yaml").read_text()
    assert "exists already" in installed.vidcap("init", "my clips", fails=True)
    assert "captions.csv does not exist" in project.vidcap("check", fails=True)
    assert "render_videos" in project.vidcap("check", "demo", "--no-timing")

    for name in ("data/videos", "data/captions.csv", "models"):
        (project / name.removeprefix("data/")).symlink_to(unbuilt / name)
    project.configure(features=CONFIG["features"], systems={"xe": CONFIG["systems"]["xe"]})
    project.configure_dataset(
        features="tiny", systems=["xe"], seeds=[1], shards=1, entailment={"model": "./models/nli"}
    )
    project.vidcap("run")
    assert [row["split"] for row in project.read_tsv(TABLE)] == ["val", "test"]
    assert "All is up to date" in project.vidcap("check")
    expected = project.read_json("results/mine/captions/xe/test.json")[0]
    assert expected["caption"] in (project / "results/reports/mine.html").read_text()
    project.vidcap("run", "--report", "snakemake.html")
    assert "mine.tsv" in (project / "snakemake.html").read_text()

    shutil.move(project / "results/mine/bundles/xe", installed / "bundle")
    shutil.copy(project / f"videos/{expected['image_id']}.mp4", installed / "new.mp4")
    shutil.rmtree(project.folder)
    assert f"new.mp4\t{expected['caption']}\n" in installed.vidcap("caption", "bundle", "new.mp4")


def test_another_snakefile_imports_the_workflow_as_a_module(fresh):
    settings = yaml.safe_load((fresh / "vidcap.yaml").read_text())
    (fresh / "vidcap.yaml").unlink()
    (fresh / "Snakefile").write_text(
        f"""
import vidcap

module captioning:
    snakefile: vidcap.snakefile()
    config: {settings!r}

use rule * from captioning as vidcap_*

rule copy_vocabulary:
    input: "results/mine/vocabularies/ptb-min1.json"
    output: "words.json"
    shell: "cp {{input}} {{output}}"
"""
    )
    snakemake = [sys.executable, "-m", "snakemake", "--cores", "1"]
    fresh.run([*snakemake, "words.json"])
    assert "circle" in (fresh / "words.json").read_text()
    assert "vidcap_train_captioner" in fresh.run([*snakemake, "--dry-run", TABLE])
