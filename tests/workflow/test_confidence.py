"""Grounding and confidence, from the config to a bundle's caption."""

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
