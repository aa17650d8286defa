"""vidcap check, table and keep."""

import re

from tests.workflow.project import TABLE, counted, edit
from tests.workflow.small import add_plugins, add_videos
from vidcap.features.file import FeatureFile


def test_check_says_what_is_missing_and_what_would_run_and_why(project):
    project.configure(systems={"cider_rl": {"rl": {"gamma": 0.9}}})
    (project / "data/videos/clip0005.mp4").unlink()
    before = {path: path.stat().st_mtime_ns for path in project.folder.glob("results/**/*.*")}
    output = project.vidcap("check", "mine", "--no-timing")
    assert "Missing: 1 videos, such as clip0005" in output
    assert "Java is missing" in output
    assert re.search(
        r"1 x train_captioner_rl cider_rl +changed: rl.gamma \(0.9995 -> 0.9\)", output
    )
    assert re.search(r"2 x score_captions +its inputs change", output)
    assert "train_captioner xe" not in output
    assert before == {
        path: path.stat().st_mtime_ns for path in project.folder.glob("results/**/*.*")
    }


def test_table_shows_the_systems_that_have_finished(project):
    project.configure(systems={"cider_rl": {"rl": {"gamma": 0.9}}})
    (project / "results/mine/captions/entity_gru/test.json").unlink()
    (project / "results/mine/captions/entity_gru/val.json").unlink()
    output = project.vidcap("table", "mine")
    assert "cident_rl" in output and "cider_rl" not in output
    finished = [row for row in project.read_tsv(TABLE) if row["system"] in ("xe", "cident_rl")]
    assert project.read_tsv("results/tables/mine.partial.tsv") == finished


def test_keep_spares_finished_results_and_records_it(project, tmp_path):
    project = project.with_own_source(tmp_path / "refactored")
    edit(project.source / "src/vidcap/models/lstm_attention.py", "\nclass ", "\nNEW = 1\nclass ")
    assert re.search(r"Kept +2 x train_rl", project.vidcap("keep", "--reason", "a rename"))
    assert project.pending() == set()
    record = project.read_json("results/provenance/train_xe/mine.xe.1.json")
    assert record["kept"][-1]["reason"] == "a rename"


def test_a_backbone_that_was_kept_goes_on_with_its_features(fresh):
    add_plugins(fresh)
    fresh.snakemake(target := "results/mine/features/colours/val.h5")
    edit(fresh / "own.py", "\nclass ", "\nNEW = 1\nclass ")
    assert "extract_features colours val-0" in fresh.pending(target)
    fresh.vidcap("keep")
    add_videos(fresh, 2, "val")
    assert counted("Extracted", fresh.snakemake(target)) == 2
    assert len(FeatureFile(fresh / target).ids) == 6


def test_keep_does_not_cover_a_later_change(project, tmp_path):
    project = project.with_own_source(tmp_path / "upgraded")
    source = project.source / "src/vidcap/models/entity_gru.py"
    edit(source, "\nclass ", "\nNEW = 1\nclass ")
    project.vidcap("keep")
    edit(source, "NEW = 1", "NEW = 2")
    assert "train_captioner entity_gru 1" in project.pending()


def test_commands_say_so_when_nothing_has_finished(fresh):
    assert "records no finished job" in fresh.vidcap("keep", fails=True)
    assert "No system of mine has finished" in fresh.vidcap("table", "mine", fails=True)
