"""Each kind of change, and exactly the jobs that it reruns."""

import shutil

import pytest
import yaml

from tests.workflow.project import TABLE, counted, edit, jobs_in
from tests.workflow.small import add_videos
from vidcap.corpus.demo import render_demo

SYSTEMS = ("xe", "cider_rl", "cident_rl", "entity_gru")
SHARDS = ("train-0", "train-1", "val-0", "test-0")
SPLITS = ("train", "val", "test")
TABLES = {"score_captions val", "score_captions test", "write_development_table val", "write_table"}


def captions(*systems, splits=("val", "test")):
    return {f"caption_split {system} {split}" for system in systems for split in splits}


def training(*systems, seed=1):
    """These systems' training, and all that follows it."""
    return {f"train_captioner {system} {seed}" for system in systems} | captions(*systems) | TABLES


def tagger(seed=1):
    tagging = {f"tag_videos {seed} {split}" for split in SPLITS}
    return {f"train_tagger {seed}", *tagging, "write_tagger_table"}


def videos(shard):
    split = shard.partition("-")[0]
    jobs = {f"decode_videos 3 {shard}", f"extract_features tiny {shard}"}
    return jobs | {f"collect_features tiny {split}", "find_copies"}


def reversed_keys(value):
    if not isinstance(value, dict):
        return value
    return {key: reversed_keys(value[key]) for key in reversed(value)}


def test_comments_key_order_resources_and_reinstalling_rerun_nothing(project, tmp_path):
    project = project.with_own_source(tmp_path / "reinstalled")
    for file in ("src/vidcap/models/lstm_attention.py", "workflow/scripts/extract_features.py"):
        edit(project.source / file, '"""', '# A comment.\n"""Another docstring. ')
    edit(project.source / "workflow/rules/training.smk", "minutes=", "minutes=1 + ")
    config = reversed_keys(yaml.safe_load((project / "vidcap.yaml").read_text()))
    config |= {"checkpoint_seconds": 7, "device": "cpu", "keep_frames": True}
    config["systems"]["xe"]["decoding"] = {"length_penalty": 1.0}  # The default, spelled out.
    (project / "vidcap.yaml").write_text(yaml.safe_dump(config, sort_keys=False))
    resources = ["train_captioner:mem_mb=1", "train_captioner:slurm_partition=other"]
    options = ["--set-threads", "train_captioner=2", "--set-resources", *resources]
    assert project.pending(TABLE, *options) == set()


def test_moving_the_project_and_copying_or_touching_its_data_rerun_nothing(project):
    # The project is itself a copy. These files get new times too, and the data a new place.
    shutil.copytree(project / "data", project / "copied", copy_function=shutil.copy)
    shutil.rmtree(project / "data")
    project.configure_dataset(annotations="copied/captions.csv", videos="copied/videos")
    for file in project.folder.glob("models/**/*.*"):
        file.touch()
    assert project.pending() == set()


def test_beam_size_reruns_no_training(project):
    project.configure(systems={"cider_rl": {"decoding": {"beam": 2}}})
    assert project.pending() == captions("cider_rl") | TABLES


@pytest.mark.parametrize(
    ("system", "rl"), [("cider_rl", {"gamma": 0.9}), ("cident_rl", {"entailment": {"penalty": 1}})]
)
def test_gamma_or_lambda_reruns_that_systems_rl(project, system, rl):
    project.configure(systems={system: {"rl": rl}})
    assert project.pending() == training(system)


def test_a_seed_adds_its_own_jobs(project):
    project.configure_dataset(seeds=[1, 2])
    assert project.pending() == training(*SYSTEMS, seed=2) | tagger(seed=2)


def test_a_reward_and_a_system_add_their_own_jobs(project):
    project.configure_dataset(systems=[*SYSTEMS, "bleu_rl", "pooled_gru"])
    assert project.pending() == training("bleu_rl", "pooled_gru") | {"report_data"}


def test_the_entity_threshold_reruns_what_reads_entities(project):
    project.configure_dataset(entities={"min_videos": 3})
    assert project.pending() == {"label_entities"} | tagger() | training("entity_gru")


@pytest.mark.parametrize(
    ("captioner", "systems"), [("lstm_attention", SYSTEMS[:3]), ("entity_gru", SYSTEMS[3:])]
)
def test_a_captioners_source_reruns_its_systems(project, tmp_path, captioner, systems):
    project = project.with_own_source(tmp_path / "edited")
    edit(project.source / f"src/vidcap/models/{captioner}.py", "\nclass ", "\nNEW = 1\nclass ")
    assert project.pending() == training(*systems)


@pytest.mark.parametrize(
    ("module", "systems"), [("rewards/cider", SYSTEMS[1:3]), ("entailment/cident", ["cident_rl"])]
)
def test_a_rewards_source_reruns_what_is_trained_with_it(project, tmp_path, module, systems):
    project = project.with_own_source(tmp_path / "edited")
    edit(project.source / f"src/vidcap/{module}.py", "\nfrom ", "\nNEW = 1\nfrom ")
    assert project.pending() == training(*systems)


def test_a_release_may_rewrite_any_code_and_an_edit_after_it_reruns(project, tmp_path):
    project = project.with_own_source(tmp_path / "next")
    package = project.source / "src/vidcap"
    edit(package / "__init__.py", '__version__ = "', '__version__ = "1')
    for module in ("models/entity_gru", "rewards/cider", "features/encoder", "loop/fit"):
        edit(package / f"{module}.py", "\nfrom ", "\nNEW = 1\nfrom ")
    assert project.pending() == set()
    edit(package / "models/entity_gru.py", "NEW = 1", "NEW = 2")
    assert project.pending() == training("entity_gru")


def test_a_stages_next_result_version_reruns_it_once_into_a_new_folder(project, tmp_path):
    project = project.with_own_source(tmp_path / "next")
    with (project.source / "src/vidcap/project/versions.py").open("a") as versions:
        print('VERSIONS["extract_features"] = {99: Version("it was wrong")}', file=versions)
    target = "results/mine/features/tiny/shards/val-0.json"
    assert project.pending(target) == {"extract_features tiny val-0"}
    assert counted("Extracted", project.snakemake(target)) == 4
    assert project.pending(target) == set()


@pytest.mark.parametrize("change", ["backbone", "weights"])
def test_the_backbone_or_its_weights_rerun_features_but_no_decoding(project, change):
    if change == "backbone":
        project.configure(features={"tiny": {"backbone": {"model": "test_byobnet"}}})
    else:
        weights = project / "models/backbone.safetensors"
        weights.write_bytes(weights.read_bytes()[:-4] + b"\1\2\3\4")
    features = {f"extract_features tiny {shard}" for shard in SHARDS}
    features |= {f"collect_features tiny {split}" for split in SPLITS}
    assert project.pending() == features | {"find_copies", "report_data"} | tagger() | training(
        *SYSTEMS
    )


def test_a_training_caption_reruns_text_and_training(project):
    edit(project / "data/captions.csv", "clip0000,", "clip0000,today ")
    text = {"write_corpus train", "build_vocabulary ptb-min1", "build_vocabulary moses-min1"}
    entities = {"mine_entities train", "label_entities"} | tagger()
    assert project.pending() == text | {"report_data"} | entities | training(*SYSTEMS)


def test_a_test_caption_reruns_scoring(project):
    edit(project / "data/captions.csv", "clip0005,", "clip0005,today ")
    scoring = {"score_captions test", "mine_entities test", "write_tagger_table", "write_table"}
    assert project.pending() == {"write_corpus test", "report_data"} | scoring


def test_ten_added_videos_are_all_that_is_decoded_and_extracted(project):
    add_videos(project, 10, "test")
    assert project.pending() == videos("test-0") | after_test_videos()
    output = project.snakemake("results/mine/features/tiny/test.h5")
    assert jobs_in(output) == videos("test-0") - {"find_copies"}
    assert (counted("Decoded", output), counted("Extracted", output)) == (10, 10)


def test_a_replaced_video_is_all_that_is_decoded_and_extracted(project):
    replaced = min(project.read_json("results/mine/features/tiny/shards/train-1.json")["keys"])
    render_demo(project / "other", 1, seed=1)
    shutil.copy(project / "other/videos/clip0000.mp4", project / f"data/videos/{replaced}.mp4")
    assert project.pending() == videos("train-1") | {"report_data"} | tagger() | training(*SYSTEMS)
    output = project.snakemake("results/mine/features/tiny/train.h5")
    assert (counted("Decoded", output), counted("Extracted", output)) == (1, 1)


def test_a_removed_video_makes_none_be_decoded_or_extracted(project):
    rows = (project / "data/captions.csv").read_text().splitlines(keepends=True)
    (project / "data/captions.csv").write_text("".join(r for r in rows if "clip0005" not in r))
    (project / "data/videos/clip0005.mp4").unlink()
    assert project.pending() == videos("test-0") | after_test_videos()
    output = project.snakemake("results/mine/features/tiny/test.h5")
    assert counted("Decoded", output) == 0
    assert "Extracted 0 videos; 3 were already" in output


def after_test_videos():
    entities = {"mine_entities test", "tag_videos 1 test", "write_tagger_table"}
    scoring = {"write_corpus test", "report_data", "score_captions test", "write_table"}
    return entities | captions(*SYSTEMS, splits=["test"]) | scoring


def test_results_that_came_without_snakemakes_own_files_are_still_judged(project):
    shutil.rmtree(project / ".snakemake")
    project.configure(systems={"cider_rl": {"rl": {"gamma": 0.9}}})
    (project / "results/provenance/train_xe/mine.entity_gru.1.json").unlink()
    assert project.pending() == training("cider_rl", "entity_gru")


def test_weights_from_a_job_that_outlived_snakemake_are_not_taken_for_older_ones(project):
    edit(project / "results/provenance/train_rl/mine.cider_rl.1.json", "0.9995", "0.9")
    assert project.pending() == training("cider_rl")


def test_the_taggers_folds_rerun_no_system_that_does_without_them(project):
    project.configure_dataset(tagger={"folds": 3})
    assert project.pending() == set()
