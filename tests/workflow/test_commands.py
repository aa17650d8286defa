"""vidcap check, table and keep."""

import re

from tests.workflow.project import TABLE, counted, edit
from tests.workflow.small import add_videos
from vidcap.features.file import FeatureFile


def test_check_says_what_is_missing_and_what_would_run_and_why(project):
    project.configure(systems={"cider_rl": {"rl": {"gamma": 0.9}}})
    (project / "data/videos/clip0005.mp4").unlink()
    before = {path: path.stat().st_mtime_ns for path in project.folder.glob("results/**/*.*")}
    output = project.vidcap("check", "mine", "--no-timing")
    assert "Missing: 1 videos, such as clip0005" in output
    assert "Java is missing" in output
    assert re.search(r"1 x train_captioner cider_rl +changed: rl.gamma \(0.9995 -> 0.9\)", output)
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
    project = project.with_own_source(tmp_path / "upgraded")
    for module in ("models/lstm_attention", "features/encoder"):
        edit(project.source / f"src/vidcap/{module}.py", "\nfrom ", "\nNEW = 1\nfrom ")
    assert re.search(r"Kept +4 x extract_features", project.vidcap("keep", "--reason", "a rename"))
    assert project.pending() == set()
    record = project.read_json("results/provenance/train_xe/mine.xe.1.json")
    assert record["kept"][-1]["reason"] == "a rename"

    # A shard that is new fills a new store, and the split then draws on both.
    project.configure_dataset(shards=8)
    add_videos(project, 8, "val")
    output = project.snakemake("results/mine/features/tiny/val.h5")
    indexes = [project.read_json(f"results/mine/features/tiny/shards/val-{n}.json") for n in (0, 1)]
    assert indexes[0]["store"] != indexes[1]["store"] and indexes[0]["keys"]
    assert counted("Extracted", output) >= len(indexes[1]["keys"]) > 0
    assert len(FeatureFile(project / "results/mine/features/tiny/val.h5").ids) == 12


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
