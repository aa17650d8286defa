"""A pretrained model's systems through the workflow, on a tiny one."""

import json
import re
import shutil

import pytest
import transformers as hf
import yaml

import vidcap
from tests.models.tiny_vlm import qwen2_vl, save_tiny_vlm
from tests.workflow.project import CORES, jobs_in
from tests.workflow.test_research import VAL, trainings

ROWS = ["vlm_zero_shot", "vlm", "vlm_cident_rl", "best"]


def test_one_tower_and_one_training_serve_the_table_a_bundle_and_another_dataset(fresh):
    project = fresh
    tower = save_tiny_vlm(project / "models/vlm") | {"model": "./models/vlm"}
    short = {"captioner": {"max_length": 8}}
    project.configure(
        features={"vlm": {"backbone": tower}},
        systems={"vlm": short | {"xe": {"epochs": 1}}},
    )
    own = {"best": {"consensus": {"features": "tiny", "samples": 4}}}
    project.configure_dataset(systems=ROWS, overrides={"systems": own})
    assert "best.consensus.grounding: needs the first" in project.snakemake(VAL, fails=True)
    own["best"]["consensus"]["features"] = "siglip"
    project.configure_dataset(overrides={"systems": own})
    assert trainings(project.pending(VAL)) == {"vlm 1", "vlm_cident_rl 1"}
    project.snakemake(VAL, "results/mine/captions/best/val.json")
    assert [row["system"] for row in project.read_tsv(VAL)] == ROWS

    project.snakemake("results/mine/bundles/vlm", "results/mine/bundles/best")
    best = vidcap.load(shutil.copytree(project / "results/mine/bundles/best", project / "b"), "cpu")
    id, details = project.read_json("results/mine/captions/best/val.details.json")[
        "videos"
    ].popitem()
    caption, score = best.describe(project / f"data/videos/{id}.mp4").best[0]
    assert [caption, pytest.approx(score, abs=1e-3)] == details["ranked"][0]
    bundle = shutil.copytree(project / "results/mine/bundles/vlm", project / "moved")
    said = project.read_json("results/mine/captions/vlm/val.json")[0]
    video = project / f"data/videos/{said['image_id']}.mp4"
    assert vidcap.load(bundle, "cpu").caption(video) == said["caption"]
    code = (bundle / "README.md").read_text().split("```python")[-1].partition("```")[0]
    exec(code, names := {"BUNDLE": bundle, "VIDEO": video})
    assert names["caption"] == said["caption"]

    mine = yaml.safe_load((project / "vidcap.yaml").read_text())["datasets"]["mine"]
    again = {"extends": "vlm", "init_from": "moved", "captioner": {"prompt": "Name the shape."}}
    project.configure(systems={"again": again}, datasets={"other": mine})
    model = "results/other/models/again/seed1"
    assert "Extracted 0 videos" in project.snakemake(f"{model}/weights.safetensors")
    assert project.read_json(f"{model}/model.json")["captioner"]["prompt"] == "Name the shape."

    project.configure(systems={"again": {"captioner": {"rank": 4}}})
    assert "`init_from` decides it" in project.snakemake(f"{model}/weights.safetensors", fails=True)


def save_tiny_whisper(folder):
    features, tokenizer = hf.WhisperFeatureExtractor(), hf.WhisperTokenizer()
    hf.WhisperProcessor(features, tokenizer).save_pretrained(folder)
    sizes = {"layers": 1, "attention_heads": 1, "ffn_dim": 8}
    sides = {f"{side}_{key}": n for side in ("encoder", "decoder") for key, n in sizes.items()}
    model = hf.WhisperForConditionalGeneration(hf.WhisperConfig(d_model=8, **sides))
    model.generation_config = hf.GenerationConfig(alignment_heads=[[0, 0]])
    model.save_pretrained(folder)


def test_speech_is_a_cached_stage_that_a_bundle_takes_along(fresh):
    tower = save_tiny_vlm(fresh / "models/vlm") | {"model": "./models/vlm"}
    save_tiny_whisper(fresh / "models/whisper")
    hearing = {"features": ["speech", "vlm"], "captioner": {"max_length": 8}, "xe": {"epochs": 1}}
    fresh.configure(
        features={
            "vlm": {"backbone": tower},
            "speech": {"backbone": {"model": "./models/whisper"}},
        },
        systems={"hearing": {"extends": "vlm", **hearing}},
    )
    bundle = "results/mine/bundles/hearing"
    assert "`[vlm, speech]`" in fresh.snakemake("-n", bundle, fails=True)
    fresh.configure(systems={"hearing": {"features": ["vlm", "speech"]}})
    assert "extract_features speech val-0" in jobs_in(fresh.snakemake(bundle))
    assert not fresh.pending(bundle)
    said = fresh.read_json("results/mine/captions/hearing/val.json")[0]
    captioner = vidcap.load(fresh / bundle, "cpu")
    assert captioner.caption(fresh / f"data/videos/{said['image_id']}.mp4") == said["caption"]
    assert "speech" in captioner.describer.sets


def test_features_that_were_made_from_images_stand_until_video_is_asked_for(fresh):
    """Their stamp is the one that releases without `input` wrote."""
    tower = save_tiny_vlm(fresh / "models/vlm", qwen2_vl) | {"model": "./models/vlm"}
    target, config = "results/mine/features/vlm/val.h5", (fresh / "vidcap.yaml").read_text()
    fresh.configure(features={"vlm": {"backbone": tower | {"input": "images"}}})
    fresh.snakemake(target)
    (fresh / "vidcap.yaml").write_text(config)
    fresh.configure(features={"vlm": {"backbone": tower}})
    assert not fresh.pending(target)
    fresh.configure(features={"vlm": {"backbone": {"input": "video"}}})
    assert "extract_features vlm val-0" in fresh.pending(target)


def test_an_untuned_row_is_what_the_command_says(fresh):
    save_tiny_vlm(fresh / "models/vlm")
    tower = {"model": "./models/vlm"}
    asked = {"describer": "pretrained:./models/vlm", "prompt": "Which shape?", "style": "short"}
    fresh.configure(features={"vlm": {"backbone": tower}}, systems={"asked": asked | {"frames": 1}})
    fresh.configure_dataset(systems=["pretrained", "vlm_zero_shot", "asked"])
    output = fresh.snakemake(VAL)
    assert {job.split()[0] for job in jobs_in(output)} == {
        *("describe_split", "write_corpus", "score_captions", "write_development_table")
    }

    def row(system):
        found = fresh.read_json(f"results/mine/captions/{system}/val.json")
        return {f"data/videos/{each['image_id']}.mp4": each["caption"] for each in found}

    def said(*options):
        command = ["caption", "pretrained:./models/vlm", *row("asked"), "--json", *options]
        printed = re.sub(r"(?m)^vidcap: .*", "", fresh.vidcap(*command))  # It has stderr too.
        return {each["path"]: each["caption"] for each in json.loads(printed)}

    assert len(row("asked")) == 4
    assert row("pretrained") == row("vlm_zero_shot") == said() != row("asked")
    assert row("asked") == said("--prompt", "Which shape?", "--style", "short", "--frames", "1")
    refused = fresh.snakemake("-n", "results/mine/bundles/pretrained", fails=True)
    assert "needs no bundle: `vidcap caption pretrained`" in refused

    library = "results/mine/library/pretrained/shards/all-0.json"
    fresh.snakemake(library)
    fresh.configure(features={"vlm": {"frames": 3}})
    assert "model.frames (null -> 3)" in fresh.vidcap("check", "--no-timing", library)
    fresh.configure_dataset(library={"min_confidence": 0.5})
    assert "has no calibration" in fresh.snakemake("-n", library, fails=True)


@pytest.mark.skipif(int(CORES) < 2, reason="needs two cores")
def test_a_pretrained_model_gets_several_threads_even_on_little_data(fresh):
    tower = save_tiny_vlm(fresh / "models/vlm") | {"model": "./models/vlm"}
    fresh.configure(features={"vlm": {"backbone": tower}})
    fresh.configure_dataset(systems=["xe", "vlm"])
    listed = fresh.snakemake("results/mine/bundles/xe", "results/mine/bundles/vlm", "--dry-run")
    threaded = jobs_in(listed, saying="    threads: ")
    for job in ("train_captioner {} 1", "caption_split {} val", "calibrate_confidence {}"):
        assert job.format("vlm") in threaded
        assert job.format("xe") in jobs_in(listed) - threaded
