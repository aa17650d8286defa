"""`precision: auto`, where jobs run on unlike machines."""

import shutil

import pytest
import torch

from tests.workflow.project import CORES, counted, edit, jobs_in
from vidcap.captioning.trained import Trained
from vidcap.config.features import FeatureSettings
from vidcap.features.file import FeatureFile
from vidcap.project import precision

SHARD = "results/mine/features/own/shards/{}.json"
VAL = "results/mine/features/own/val.h5"
_BACKBONE = """
import pathlib, torch
from vidcap.features.backbone import ImageBackbone

# Every job imports this module, so it can say which units the job's machine has.
if (units := pathlib.Path("units.txt")).exists():
    torch.cpu._is_avx512_bf16_supported = lambda: units.read_text() == "bfloat16"

class Product(ImageBackbone):
    def prepare(self, image):
        return image.float().mean((1, 2))

    def embed(self, inputs):
        return inputs @ torch.full((3, 3), 0.123)
"""


@pytest.fixture
def auto(fresh):
    (fresh / "product.py").write_text(_BACKBONE)
    fresh.configure(features={"own": {"backbone": "product:Product", "precision": "auto"}})
    fresh.configure_dataset(features="own")
    return fresh


def run_on(units, project, *targets):
    (project / "units.txt").write_text(units)
    return project.snakemake(*targets)


def precision_of(path):
    """As the numbers show it."""
    rows = torch.from_numpy(FeatureFile(path).read("clip0002"))
    return "bfloat16" if torch.equal(rows, rows.bfloat16().float()) else "float32"


@pytest.mark.parametrize(("first", "second"), [("bfloat16", "float32"), ("float32", "bfloat16")])
def test_the_first_shard_chooses_for_every_split(auto, first, second):
    run_on(first, auto, SHARD.format("train-0"))
    run_on(second, auto, VAL)
    assert precision_of(auto / VAL) == first

    auto.configure(features={"own": {"frames": 3}})  # All are made anew, so it is free to choose.
    run_on(second, auto, VAL)
    assert precision_of(auto / VAL) == second


def test_of_shards_that_an_earlier_release_mixed_only_the_odd_one_is_redone(auto):
    train = SHARD.format("train-0")
    for units, shard, other in (("bfloat16", "val-0", None), ("float32", "train-0", "val-0")):
        if other:
            (auto / SHARD.format(other)).rename(auto / "hidden")
        run_on(units, auto, SHARD.format(shard))
        shutil.rmtree(*auto.folder.glob("results/mine/features/own/precision-*"))
        provenance = auto / f"results/provenance/extract_features/mine.own.{shard}.json"
        edit(provenance, '"version": 3', '"version": 2')
    (auto / "hidden").rename(auto / SHARD.format("val-0"))

    output = run_on("bfloat16", auto, VAL, train)
    assert jobs_in(output) == {"extract_features own val-0", "collect_features own val"}
    assert counted("Extracted", output) == 4 and precision_of(auto / VAL) == "float32"


def test_jobs_that_start_together_agree_and_int8_stays_on_a_cpu(tmp_path, monkeypatch, caplog):
    pin, settings = precision.PrecisionPin(tmp_path / "pin", None), FeatureSettings(path="-")

    def fastest(device, int8):
        if device.type == "cpu":
            return "int8"
        assert pin.settle(settings, "cpu") == ("int8", "cpu")  # Another job gets in between.
        return "bfloat16"

    monkeypatch.setattr(precision, "choose_device", torch.device)
    monkeypatch.setattr("vidcap.features.precision.fastest", fastest)
    assert pin.settle(settings, "cuda") == ("int8", "cpu")
    assert "`precision: bfloat16`" in caplog.text and list(tmp_path.iterdir()) == [pin.folder]


def test_a_bundle_keeps_to_its_trainings_precision_or_to_float32(auto, monkeypatch):
    auto.configure_dataset(shards=1, grounding={"in_confidence": False})
    run_on("bfloat16", auto, bundle := "results/mine/bundles/nearest")
    monkeypatch.syspath_prepend(auto.folder)
    monkeypatch.setattr(torch.cpu, "_is_avx2_supported", lambda: True)
    for trained_in, has_units, expected in [
        ("bfloat16", True, "bfloat16"),
        ("bfloat16", False, "float32"),
        ("float32", True, "float32"),
    ]:
        monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda has=has_units: has)
        edit(
            auto / bundle / "bundle.json",
            '"trained_in": "bfloat16"',
            f'"trained_in": "{trained_in}"',
        )
        assert Trained(auto / bundle, True).load("cpu").sets["own"].precision == expected


@pytest.mark.skipif(int(CORES) < 2, reason="needs two cores")
@pytest.mark.parametrize(
    ("gpus", "threaded"), [("0", {"extract_features tiny val-0"}), ("", set())]
)
def test_extraction_gets_threads_for_a_gpus_decoders_even_on_little_data(fresh, gpus, threaded):
    target, env = "results/mine/features/tiny/val.h5", {"CUDA_VISIBLE_DEVICES": gpus}
    assert jobs_in(fresh.snakemake(target, "-n", env=env), saying="    threads: ") == threaded
