"""Other people's files: their annotations, their captions as rows, and exports for their tools."""

import json
import re

from tests.workflow.project import TABLE, jobs_in
from vidcap.corpus.clips import SPLITS, load_clips
from vidcap.corpus.read import read_corpus


def test_outside_captions_join_a_finished_table(project):
    clips = load_clips(project / "results/mine/corpus/test.json")
    (project / "theirs.json").write_text(json.dumps({c.id: c.captions[0] for c in clips}))
    project.configure(systems={"theirs": {"predictions": "theirs.json"}})
    project.configure_dataset(systems=["xe", "theirs"])
    page = "results/mine/human/xe.vs.theirs/page.html"
    jobs = jobs_in(project.snakemake(TABLE, "results/reports/mine.html", page))
    assert "import_captions theirs test" in jobs and not any("train_" in job for job in jobs)

    rows = {(row["system"], row["split"]): row for row in project.read_tsv(TABLE)}
    assert rows["theirs", "test"]["BLEU-4"] == "100.00" and ("theirs", "val") not in rows
    assert "theirs" in (project / "results/tables/mine.significance.tsv").read_text()
    assert (project / page).exists()

    (project / "theirs.json").write_text(json.dumps({c.id: "a shape" for c in clips}))
    assert "import_captions theirs test" in project.pending()


def test_a_table_needs_no_videos_in_any_locale(fresh):
    rows = [f"é{n},{n},{n + 2},a café opens door {n}|it is door {n},test" for n in range(30)]
    text = "\n".join(["asset,from,to,blurb,split", *rows, "x,5,2,it ends too soon,test"])
    (fresh / "données.csv").write_text(text, "utf-8")
    (fresh / "ids.txt").write_text("é0@0-2\né1@1-3\n", "utf-8")
    (fresh / "theirs.txt").write_text("a café opens door 0\na café opens door 1\n", "utf-8")
    fresh.configure(systems={"theirs": {"predictions": "theirs.txt", "ids": "ids.txt"}})
    columns = {"video": "asset", "caption": "blurb", "separator": "|"}
    fresh.configure_dataset(
        annotations="données.csv", columns=columns, videos="absent", systems="theirs"
    )
    assert "video = asset; caption = blurb" in fresh.vidcap("check", "--no-timing")

    strict = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    fresh.snakemake(TABLE, env=strict)
    assert [row["BLEU-4"] for row in fresh.read_tsv(TABLE)] == ["100.00"]
    report = (fresh / "results/mine/data_report.tsv").read_text("utf-8")
    assert re.search(r"bad row\t+.?donn.+es.csv, line 32", report)  # Its name is in escapes.


def test_an_export_has_the_split_that_was_trained_on(project):
    project.vidcap("export", "mine", "--format", "videofolder")
    exported = read_corpus([project / "exports/mine/videofolder"])
    for split in ("train", "val", "test"):
        trained = load_clips(project / f"results/mine/corpus/{split}.json")
        assert [(c.id, c.captions) for c in exported.split(split)] == [
            (c.id, c.captions) for c in trained
        ]


def test_check_holds_times_against_the_videos(fresh):
    rows = [f"clip{n:04},0,50,a shape moves,{split}" for n, split in enumerate(SPLITS[:3])]
    (fresh / "timed.csv").write_text("\n".join(["video,start,end,caption,split", *rows]))
    fresh.configure_dataset(annotations="timed.csv", systems="constant")
    assert "ends far past the end of its video" in fresh.vidcap("check", "--no-timing")
