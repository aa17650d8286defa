"""Grounding and confidence, from the config to a bundle's caption."""

import re

import vidcap
from tests.workflow.project import TABLE


def test_grounding_is_a_reward_a_column_and_a_part_of_the_confidence(project):
    project.configure(
        systems={"grounded": {"extends": "cider_rl", "rl": {"reward": "grounding"}}},
    )
    project.configure_dataset(systems=["xe", "grounded"], grounding={"in_tables": True})
    project.snakemake(TABLE, bundle := "results/mine/bundles/grounded")

    rows = {(row["system"], row["split"]): row for row in project.read_tsv(TABLE)}
    assert {list(row)[-1] for row in rows.values()} == {"Grounding"}
    assert len({row["Grounding"] for row in rows.values()}) > 1
    history = project.read_tsv("results/mine/models/grounded/seed1/history.tsv")
    assert 0 < abs(float(history[-1]["reward"])) < 1

    calibration = project.read_json(f"{bundle}/bundle.json")["confidence"]
    assert {"probability", "samples_mean", "grounding"} < calibration["weights"].keys()
    assert "4 validation clips" in (project / bundle / "README.md").read_text()
    found = vidcap.load(project / bundle, "cpu").describe(project / "data/videos/clip0005.mp4")
    assert 0 < found.confidence < 1

    # Only its confidence reads that set, so a dataset without it can still take the bundle.
    (project / bundle).rename(project / "moved")
    project.configure(systems={"borrowed": {"from": "moved"}})
    target = "results/mine/captions/borrowed/val.json"
    assert project.pending(target) == {"caption_split borrowed val"}


def test_captions_in_another_language_get_nothing_that_reads_only_english(fresh):
    def grounding():
        printed = fresh.vidcap("settings", "mine", "best")
        return "".join(re.findall(r"consensus\.grounding +(\S+)", printed))

    bundle = "results/mine/bundles/xe"
    assert "calibrate_confidence xe" in fresh.pending(bundle) and grounding() == "1.5"
    captions = fresh / "data/captions.csv"
    german = "Ein Kreis ist auf der Wiese und rollt"
    captions.write_text(re.sub(r"(?<=\n)(clip\d+,)[^,]+", rf"\1{german}", captions.read_text()))
    jobs = fresh.pending(bundle)
    assert "write_bundle xe" in jobs and not any(re.search("calibrate|siglip", j) for j in jobs)
    assert not float(grounding() or 0)
    fresh.configure(systems={"best": {"consensus": {"grounding": 2}}})  # For a model of their own.
    assert float(grounding()) == 2
