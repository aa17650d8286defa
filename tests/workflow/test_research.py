"""Sweeps, transfer, cross-validation and users' own code, through the workflow."""

import shutil

import pytest
import torch
import yaml

from tests.workflow.project import ROOT, TABLE, edit
from vidcap.loop.weights import load_weights
from vidcap.models.trained import load_model

EXAMPLES = ROOT / "docs" / "examples"
VAL = "results/tables/mine.val.tsv"


def example(name):
    return yaml.safe_load((EXAMPLES / name).read_text())


def trainings(jobs):
    return {job.removeprefix("train_captioner ") for job in jobs if job.startswith("train_capt")}


def test_a_sweep_on_msrvtt800_trains_cross_entropy_once_a_seed(fresh, real_data):
    (fresh / "resources").mkdir()
    (fresh / "resources/msrvtt800").symlink_to(real_data / "msrvtt800")
    fresh.configure(**example("sweep.yaml"), datasets={"msrvtt800": {"seeds": [1, 2]}})
    jobs = fresh.pending("results/tables/msrvtt800.tuned.sweep.tsv")
    variants = [
        f"tuned+rl.entailment.penalty-{penalty}+rl.gamma-{gamma}"
        for penalty, gamma in [(0.2, 0.99), (0.2, 0.999), (0.45, 0.99)]
    ]
    # The fourth variant has the settings of cident_rl, and so its weights.
    models = ["xe", "cident_rl", *variants]
    assert trainings(jobs) == {f"msrvtt800 {model} {seed}" for model in models for seed in (1, 2)}
    assert not [job for job in jobs if "test" in job]


def test_a_value_added_to_a_sweep_runs_only_its_variant(project):
    target, sweep = "results/tables/mine.tuned.sweep.tsv", {"rl.gamma": [0.5, 0.999]}
    project.configure(systems={"tuned": {"extends": "cident_rl", "sweep": sweep}})
    assert trainings(project.pending(target)) == {"tuned+rl.gamma-0.5 1"}
    project.snakemake(target)
    assert [row["rl.gamma"] for row in project.read_tsv(target)] == ["0.5", "0.999"]
    assert (project / target).with_suffix(".png").read_bytes().startswith(b"\x89PNG")

    project.configure(systems={"tuned": {"sweep": {"rl.gamma": [0.5, 0.9, 0.999]}}})
    assert project.pending(target) == {
        "train_captioner tuned+rl.gamma-0.9 1",
        "caption_split tuned+rl.gamma-0.9 val",
        "score_captions tuned/ val",
        "write_sweep_table tuned",
    }
    assert project.pending(TABLE) == set()


def test_the_examples_of_own_code_reach_the_table_and_rerun_alone(project):
    for name in ("mean_gru.py", "word_overlap.py"):
        assert len((EXAMPLES / name).read_text().splitlines()) < 40
        shutil.copy(EXAMPLES / name, project / name)
    project.configure(**example("own_code.yaml"))
    brief = {"mean_gru": {"xe": {"epochs": 1}}, "mean_gru_rl": {"rl": {"epochs": 1}}}
    project.configure(systems=brief)
    project.configure_dataset(systems=["xe", "mean_gru_rl"], overrides={})
    project.configure(systems={"mean_gru": {"seeds": [1, 2]}})
    project.snakemake(VAL)
    assert {row["system"]: row["models"] for row in project.read_tsv(VAL)} == {
        "xe": "1",
        "mean_gru_rl": "2",
    }

    edit(project / "word_overlap.py", "least_words)", "least_words, 1)")
    assert trainings(project.pending(VAL)) == {"mean_gru_rl 1", "mean_gru_rl 2"}
    edit(project / "mean_gru.py", ".tanh()", ".relu()")
    assert trainings(project.pending(VAL)) == {
        f"{model} {seed}" for model in ("mean_gru", "mean_gru_rl") for seed in (1, 2)
    }

    misspelt = {"name": "word_overlap:WordOverlap", "least_word": 8}
    project.configure(systems={"mean_gru_rl": {"rl": {"reward": misspelt}}})
    assert 'Did you mean "least_words"?' in project.vidcap("check", fails=True)


@pytest.fixture
def with_other_dataset(project):
    """`other` has the same clips, with a word that `mine` has never seen."""
    captions = (project / "data/captions.csv").read_text()
    (project / "data/other.csv").write_text(captions.replace("red", "crimson"))
    mine = yaml.safe_load((project / "vidcap.yaml").read_text())["datasets"]["mine"]
    project.configure(datasets={"other": mine | {"annotations": "data/other.csv"}})
    return project


def test_a_system_is_evaluated_elsewhere_and_fine_tuned(with_other_dataset):
    project = with_other_dataset
    lines = (project / "data/other.csv").read_text().splitlines()
    (project / "data/val.csv").write_text(
        "\n".join([lines[0], *filter(lambda x: ",val" in x, lines)])
    )
    elsewhere = {
        "annotations": "data/val.csv",
        "videos": "data/videos",
        "features": "tiny",
        "systems": ["borrowed"],
        "caption_unlisted": False,
        "entailment": {"model": "./models/nli"},
    }
    project.configure(
        systems={
            "borrowed": {"from": "mine/entity_gru"},
            "fine_tuned": {"init_from": "mine/xe", "xe": {"epochs": 1}},
        },
        datasets={"elsewhere": elsewhere},
    )
    model, table = "results/other/models/fine_tuned/seed1", "results/tables/elsewhere.tsv"
    assert trainings(project.pending(table)) == set()
    project.snakemake(table, f"{model}/weights.safetensors")

    assert [row["system"] for row in project.read_tsv(table)] == ["borrowed"]
    assert project.read_json("results/elsewhere/captions/borrowed/val.json") == project.read_json(
        "results/mine/captions/entity_gru/val.json"
    )
    old = load_model(project / "results/mine/models/xe/seed1", "cpu")
    new = load_model(project / model, "cpu")
    assert new.tokenizer.tokens == (*old.tokenizer.tokens, "crimson")
    assert new.settings == old.settings

    shutil.copytree(project / "results/mine/bundles/entity_gru", project / "moved")
    project.configure(systems={"borrowed": {"from": "moved"}})
    assert "caption_split elsewhere borrowed val" in project.pending(table)
    project.configure(datasets={"elsewhere": {"overrides": {"features": {"tiny": {"frames": 3}}}}})
    assert "differ from them in frames" in project.snakemake(table, fails=True)


def test_features_unlike_the_source_models_are_refused_before_any_job(with_other_dataset):
    project = with_other_dataset
    project.configure(
        systems={"fine_tuned": {"init_from": "mine/xe", "features": "resnet18"}},
        datasets={"other": {"systems": ["fine_tuned"]}},
    )
    said = project.snakemake("results/tables/other.tsv", fails=True)
    assert "mine/xe was trained on the features tiny" in said and "backbone.model" in said
    assert not (project / "results/other").exists()


def test_cross_validation_scores_each_development_clip_once_and_no_test_clip(project):
    target = "results/tables/mine.cv.tsv"
    project.configure_dataset(folds=2, systems=["xe"])
    jobs = project.pending(target)
    assert trainings(jobs) == {"mine/fold0 xe 1", "mine/fold1 xe 1"}
    assert not [job for job in jobs if job.startswith(("decode", "extract"))]

    project.configure_dataset(systems=["nearest"])
    project.snakemake(target)
    assert [(row["split"], row["videos"]) for row in project.read_tsv(target)] == [("cv", "24")]
    scored = project.read_json("results/mine/scores/cv.json")["systems"]["nearest"]["ensemble"]
    test = {clip["id"] for clip in project.read_json("results/mine/corpus/test.json")["clips"]}
    assert test and test.isdisjoint(scored["ids"])


def test_an_ablation_may_have_a_row_with_one_training_caption_a_video(project):
    target = "results/tables/mine.ablation.tsv"
    project.configure_dataset(folds=2)
    mine = yaml.safe_load((project / "vidcap.yaml").read_text())["datasets"]["mine"]
    project.configure(datasets={"single": mine | {"train_captions": 1}})
    project.configure_dataset(ablation=["nearest", "single/nearest"])
    project.snakemake(target)
    rows = [(row["system"], row["videos"], row["copied"]) for row in project.read_tsv(target)]
    assert rows == [("nearest", "24", "100.00"), ("single/nearest", "24", "100.00")]
    for split, count in {"train": 1, "test": 4}.items():
        clips = project.read_json(f"results/single/fold1/corpus/{split}.json")["clips"]
        assert {len(clip["captions"]) for clip in clips} == {count}


def test_two_gpus_train_as_one_does_with_two_batches_a_step(project):
    project.configure(
        device="cpu",
        systems={
            "two": {"extends": "cider_rl", "gpus": 2},
            "one": {"extends": "cider_rl", "xe": {"accumulate": 2}, "rl": {"accumulate": 2}},
        },
    )
    folders = [f"results/mine/models/{name}/seed1" for name in ("two", "one")]
    project.snakemake(f"{folders[0]}/weights.safetensors", env={})
    project.snakemake(f"{folders[1]}/weights.safetensors")
    two, one = (load_weights(project / folder / "weights.safetensors") for folder in folders)
    torch.testing.assert_close(two, one, atol=1e-4, rtol=0)
    record = project.read_json(f"{folders[0]}/provenance.json")
    assert record["devices"]["cpu"]["training_precision"] == "float32"

    project.configure(device="cuda:1")
    assert "which is only one" in project.snakemake(f"{folders[0]}/history.tsv", "-nf", fails=True)
