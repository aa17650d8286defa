"""The workflow with every job on the device, from videos to a table and to a bundle's captions."""

import os

import pytest

from tests.models.tiny_vlm import save_tiny_vlm
from tests.workflow.conftest import fresh, unbuilt  # noqa: F401
from tests.workflow.project import TABLE

pytestmark = pytest.mark.slow
ROWS = ["cident_rl", "joint_attention", "nearest", "vlm_cider_rl"]


def test_from_videos_to_captions(device, fresh):  # noqa: F811
    tower = save_tiny_vlm(fresh / "models/vlm") | {"precision": "auto"}
    once = {"epochs": 1}
    fresh.configure(
        device=device.type,
        features={"vlm": {"backbone": tower}},
        systems={
            "joint_attention": {"captioner": {"hidden": 16, "k": 4}, "xe": once},
            "vlm": {"captioner": {"max_length": 8}, "xe": once},
        },
    )
    fresh.configure_dataset(systems=ROWS, tagger={"folds": 2})
    machine = {  # The other tests hide the GPUs and nvidia-smi.
        "PATH": os.environ["PATH"],
        "CUDA_VISIBLE_DEVICES": os.environ.get("CUDA_VISIBLE_DEVICES", "0"),
    }
    bundle = "results/mine/bundles/vlm_cider_rl"
    fresh.snakemake(TABLE, bundle, env=machine if device.type == "cuda" else None)
    rows = fresh.read_tsv(TABLE)
    assert [(row["system"], row["videos"]) for row in rows] == 2 * [(name, "4") for name in ROWS]
    for name in ("cident_rl", "joint_attention", "vlm_cider_rl"):
        record = fresh.read_json(f"results/mine/models/{name}/seed1/provenance.json")
        assert [used.partition(":")[0] for used in record["devices"]] == [device.type]
    clip = "data/videos/clip0005.mp4"
    assert clip in fresh.vidcap("caption", bundle, clip, "--device", device.type, env=machine)
