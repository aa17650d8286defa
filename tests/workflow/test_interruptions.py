"""Snakemake is killed or interrupted while it trains."""

import os
import signal

from tests.workflow.project import wait_until
from tests.workflow.small import add_plugins

WEIGHTS = "results/mine/models/{}/seed1/weights.safetensors"


def test_after_snakemake_is_killed_the_same_command_gives_the_same_weights(project):
    add_plugins(project)
    target, log = WEIGHTS.format("pausing"), project / "started.log"
    with project.start(project.snakemake_command(target, "--cores", "2")) as snakemake:
        wait_until(lambda: (project / "paused").exists() or snakemake.poll() is not None, "step 3")
        assert snakemake.poll() is None, log.read_text()
        snakemake.kill()
        snakemake.wait()
        wait_until(lambda: "Stopped after step 3" in log.read_text(), "the orphaned job saves")

    assert "--unlock" in project.snakemake(target, fails=True)
    project.vidcap("run", "--unlock", target)
    assert "after step 3" in project.snakemake(target)
    assert (project / target).read_bytes() == (project / WEIGHTS.format("cider_rl")).read_bytes()


def test_ctrl_c_prints_no_traceback(project):
    add_plugins(project)
    command, log = (
        project.snakemake_command(WEIGHTS.format("pausing"), "-c1"),
        project / "started.log",
    )
    with project.start(command) as snakemake:
        wait_until(lambda: (project / "paused").exists() or snakemake.poll() is not None, "step 3")
        os.killpg(snakemake.pid, signal.SIGINT)
        assert snakemake.wait(timeout=300)
    assert "Traceback" not in log.read_text()
    assert not list(project.folder.glob("results/**/*.partial"))
