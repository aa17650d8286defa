"""What one run leaves: the table, its records, and what it tells the user."""

import shutil
from importlib import metadata

from tests.workflow.project import TABLE, jobs_in
from tests.workflow.small import CLIPS
from vidcap.files.digests import file_digest


def test_without_java_the_table_lacks_only_meteor(built):
    rows = [row for row in built.read_tsv(TABLE) if row["split"] == "test"]
    assert [row["system"] for row in rows] == ["xe", "cider_rl", "cident_rl", "entity_gru"]
    for row in rows:
        assert [column for column, value in row.items() if value == "NA"] == ["METEOR"]
    said = [line for line in (built / "build.log").read_text().splitlines() if "METEOR" in line]
    assert len(said) in (1, 2)  # By the scoring of each split, at most.
    assert all("METEOR is NA" in line and "install" in line for line in said)


def test_the_cache_has_a_file_a_shard_and_not_one_a_video(built):
    assert len(list(built.folder.glob("results/cache/features/**/*.zip"))) == 4


def test_a_model_records_its_settings_seed_inputs_and_libraries(built):
    record = built.read_json("results/mine/models/cident_rl/seed1/provenance.json")
    settings = record["stamp"]["settings"]
    assert settings["rl"]["gamma"] == 0.999  # From the default config.
    assert settings["rl"]["batch_videos"] == 4  # From the size of the data.
    assert settings["captioner"]["hidden"] == 16  # From the system that it extends.
    assert record["wildcards"]["seed"] == "1"
    assert "results/mine/models/xe/seed1/weights.safetensors" in record["inputs"]
    assert record["inputs"] == {path: file_digest(built / path) for path in record["inputs"]}
    assert record["versions"]["torch"] == metadata.version("torch")

    stages = {each["stamp"]["script"]: each["stamp"]["settings"] for each in record["ancestors"]}
    assert stages["train_xe"]["xe"]["learning_rate"] == 0.02
    weights = stages["extract_features"]["features"]["backbone"]["weights"]
    assert file_digest(built / "models/backbone.safetensors") in weights


def test_a_table_records_every_job_that_led_to_it(built):
    record = built.read_json("results/tables/mine.provenance.json")
    recorded = {each["outputs"][0] for each in [record, *record["ancestors"]]}
    assert len(recorded) == len(list(built.folder.glob("results/provenance/*/*.json"))) > CLIPS
    assert "results/mine/taggers/seed1/weights.safetensors" in recorded


def test_one_target_downloads_and_a_table_records_the_hub_revision(project):
    commit, repository = "c0ffee" * 6 + "abcd", project / "hub/models--someone--nli"
    shutil.copytree(project / "models/nli", repository / "snapshots" / commit)
    (repository / "refs").mkdir()
    (repository / "refs/main").write_text(commit)
    hub = {"HF_HUB_CACHE": str(project / "hub")}
    project.configure_dataset(systems="xe", entailment={"model": "someone/nli"})

    downloads = jobs_in(project.snakemake("results/mine/downloads.txt", env=hub))
    assert downloads == {"download_model someone/nli main", "download_all"}
    output = project.snakemake("results/tables/mine.val.tsv", env=hub)
    assert jobs_in(output) == {"score_captions val", "write_development_table val"}
    record = project.read_json("results/tables/mine.val.provenance.json")
    assert record["pretrained"] == {"someone/nli": commit}
