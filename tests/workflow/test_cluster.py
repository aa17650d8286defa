"""The SLURM profile, on a real SLURM, and the size of a full dataset's DAG."""

import re
import shutil
from collections import Counter

import pytest

from tests.workflow.project import jobs_in, wait_until
from tests.workflow.slurm import obstacle, running_cluster
from tests.workflow.small import add_plugins

WEIGHTS = "results/mine/models/{}/seed1/weights.safetensors"


@pytest.fixture
def cluster():
    if reason := obstacle():
        pytest.skip(reason)
    with running_cluster() as cluster:
        yield cluster


def test_a_table_is_built_on_slurm_though_a_training_is_cancelled(project, cluster):
    add_plugins(project)
    project.configure_dataset(systems=["cider_rl", "pausing"])
    mined = "results/mine/entities/mined/test.json"  # Its rule asks for a GPU only with stanza.
    (project / mined).unlink()
    table, log = "results/tables/mine.val.tsv", project / "started.log"
    command = project.snakemake_command(
        *(table, mined, "results/mine/frames/1fps/val-0.json"),
        *("--profile", project.source / "profiles/slurm"),
        *("--slurm-init-seconds-before-status-checks=2", "--seconds-between-status-checks=2"),
    )
    path = {"PATH": f"{cluster.home}/bin:{project.programs}"}
    with project.start(cluster.inside(*command), path) as snakemake:
        wait_until(lambda: (project / "paused").exists() or snakemake.poll() is not None, "step 3")
        assert snakemake.poll() is None, log.read_text()
        (training,) = [job for job in cluster.jobs() if "train_captioner" in job["Comment"]]
        cluster.ask("scancel", training["JobId"])
        wait_until(lambda: snakemake.poll() is not None, "Snakemake ends")
    assert snakemake.returncode == 0, log.read_text()

    assert [row["system"] for row in project.read_tsv(table)] == ["cider_rl", "pausing"]
    resumed = (project / "results/logs/mine/train_captioner/pausing.seed1.log").read_text()
    assert re.search("Resuming .* after step 3", resumed)
    pausing, uninterrupted = (project / WEIGHTS.format(name) for name in ("pausing", "cider_rl"))
    assert pausing.read_bytes() == uninterrupted.read_bytes()

    jobs = cluster.jobs()
    assert sorted(map(request, jobs)) == [  # The table itself was written on the login node.
        ("caption_split", "gpu", 1),
        ("decode_videos", "cpu", 0),
        ("mine_entities", "cpu", 0),
        ("score_captions", "gpu", 1),
        ("train_captioner", "gpu", 1),
        ("train_captioner", "gpu", 1),
    ]
    attempts = [job for job in jobs if "train_captioner" in job["Comment"]]
    assert [(job["JobState"], job["TimeLimit"], job["MinMemoryNode"]) for job in attempts] == [
        ("CANCELLED", "12:00:00", "12000M"),
        ("COMPLETED", "1-00:00:00", "24000M"),
    ]


def test_a_training_on_two_gpus_is_one_job_on_one_node(project, cluster):
    project.configure(systems={"two": {"extends": "xe", "gpus": 2}})
    command = project.snakemake_command(
        *(WEIGHTS.format("two"), "--profile", project.source / "profiles/slurm"),
        *("--slurm-init-seconds-before-status-checks=2", "--seconds-between-status-checks=2"),
    )
    project.run(cluster.inside(*command), env={"PATH": f"{cluster.home}/bin:{project.programs}"})
    (job,) = cluster.jobs()
    assert request(job) == ("train_captioner", "gpu", 2)
    assert (job["NumNodes"], job["NumCPUs"], job["MinMemoryNode"]) == ("1", "2", "24000M")
    log = (project / "results/logs/mine/train_captioner/two.seed1.log").read_text()
    assert len(project.read_tsv("results/mine/models/two/seed1/history.tsv")) == 2, log


def request(job):
    """A job's rule, its partition, and how many GPUs it asked for."""
    gpus = re.search(r"gpu[:=](\d+)", job.get("TresPerJob", ""))
    rule = re.match(r"rule_(\w+?)(_rl)?_wildcards", job["Comment"])[1]
    return rule, job["Partition"], int(gpus[1]) if gpus else 0


def test_msrvtt_is_a_few_hundred_jobs_planned_without_torch(fresh, real_data):
    shutil.copytree(real_data / "msrvtt", fresh / "resources/msrvtt/annotations")
    (fresh / "resources/msrvtt/videos").mkdir()
    for number in range(10_000):
        (fresh / f"resources/msrvtt/videos/video{number}.mp4").write_text(str(number))
    output = fresh.snakemake(
        "-n", "results/tables/msrvtt.tsv", env={"PYTHONPROFILEIMPORTTIME": "1"}
    )
    imported = set(re.findall(r"^import time:.*\| +(\w+)", output, re.M))
    assert "vidcap" in imported
    assert not imported & {"torch", "av", "transformers", "timm", "stanza"}

    jobs = jobs_in(re.sub(r"import time:.*\n", "", output))
    rules = Counter(job.split()[0] for job in jobs)
    assert (rules["train_captioner"], rules["train_tagger"]) == (25, 5)
    assert rules["decode_videos"] == rules["extract_features"] == 48
    assert len(jobs) <= 300
