"""A real SLURM with one node and two pretend GPUs, on a loopback network of its own."""

import os
import re
import shutil
import socket
import subprocess
import tempfile
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

from tests.workflow.project import wait_until

_PROGRAMS = ("slurmctld", "slurmd", "sbatch", "munged", "mungekey", "ip", "unshare", "nsenter")
_CONFIG = """\
ClusterName=vidcap
SlurmUser=root
SlurmctldHost={host}(127.0.0.1)
AuthInfo=socket={home}/munge.socket
StateSaveLocation={home}/state
SlurmdSpoolDir={home}/spool
SlurmctldPidFile={home}/slurmctld.pid
SlurmdPidFile={home}/slurmd.pid
MailProg=/bin/true
MpiDefault=none

# No cgroups, and the node's size is taken on trust.
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SlurmdParameters=config_overrides
SelectType=select/cons_tres
SelectTypeParameters=CR_Core_Memory

# Start jobs at once, be patient with a busy machine, and remember the jobs that have ended.
SchedulerParameters=batch_sched_delay=0,sched_interval=1
MessageTimeout=60
MinJobAge=3600

GresTypes=gpu
TaskProlog={home}/forget_gpus
NodeName={host} NodeAddr=127.0.0.1 CPUs=4 RealMemory=100000 Gres=gpu:2
PartitionName=cpu Nodes={host} Default=YES
PartitionName=gpu Nodes={host}
"""


def obstacle():
    """Why SLURM can't run here, or None."""
    if missing := [program for program in _PROGRAMS if not shutil.which(program)]:
        return f"SLURM needs {', '.join(missing)}"
    if not find_spec("snakemake_executor_plugin_slurm"):
        return "the SLURM profile needs vidcap[slurm]"
    if os.geteuid() != 0:
        return "SLURM's daemons need root"
    if subprocess.run(["unshare", "--net", "true"], capture_output=True).returncode:
        return "SLURM needs a network namespace, and none may be made here"
    return None


@dataclass(frozen=True)
class Cluster:
    home: Path
    network: int  # A process that holds the namespace open.

    def inside(self, *command):
        """The command, as one that can reach the cluster."""
        enter = [shutil.which("nsenter"), f"--target={self.network}", "--net"]
        return [*enter, "env", f"SLURM_CONF={self.home}/slurm.conf", *command]

    def ask(self, *command):
        return subprocess.run(self.inside(*command), capture_output=True, text=True).stdout

    def jobs(self):
        """All that SLURM knows of each job that it has received, oldest first."""
        lines = self.ask("scontrol", "--oneliner", "show", "job").splitlines()
        jobs = [dict(re.findall(r"(\S+?)=(\S*)", line)) for line in lines if "JobId=" in line]
        return sorted(jobs, key=lambda job: int(job["JobId"]))


@contextmanager
def running_cluster():
    with ExitStack() as stack:
        # Not pytest's folder: munged wants a short path that all may enter.
        home = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="slurm")))
        _configure(home)

        def start(command, **options):
            process = stack.enter_context(subprocess.Popen(command, **options))
            stack.callback(process.terminate)
            return process

        # SLURM resolves no name on a host whose only address is 127.0.0.1.
        setup = "ip link set lo up && ip address add 127.0.0.2/8 dev lo && echo up && exec cat"
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        network = start(["unshare", "--net", "sh", "-c", setup], **pipes)
        assert network.stdout.readline() == b"up\n"
        cluster = Cluster(home, network.pid)

        log = stack.enter_context((home / "daemons.log").open("w"))
        files = [f"--{kind}-file={home}/munge.{kind}" for kind in ("key", "pid", "seed")]
        munged = ["munged", "--foreground", f"--socket={home}/munge.socket", *files]
        daemons = []

        def once(condition):
            stopped = [daemon.args for daemon in daemons if daemon.poll() is not None]
            assert not stopped, (home / "daemons.log").read_text()
            return condition

        daemons.append(start(cluster.inside(*munged), stdout=log, stderr=log))
        wait_until(lambda: once((home / "munge.socket").exists()), "munged listens")
        for daemon in ("slurmctld", "slurmd"):
            daemons.append(start(cluster.inside(daemon, "-D"), stdout=log, stderr=log))
        wait_until(lambda: once(cluster.ask("sinfo", "-ho", "%T") == "idle\n"), "the node is up")
        try:
            yield cluster
        finally:
            cluster.ask("scancel", "--user=root")
            wait_until(lambda: not cluster.ask("squeue", "--noheader"), "its jobs have ended")


def _configure(home):
    home.chmod(0o755)
    for folder in ("state", "spool", "bin"):
        (home / folder).mkdir()
    host = socket.gethostname().partition(".")[0]
    (home / "slurm.conf").write_text(_CONFIG.format(home=home, host=host))
    (home / "gres.conf").write_text("Name=gpu File=/dev/null\nName=gpu File=/dev/zero\n")
    # A job that knew of its pretend GPU would refuse to run on the CPU.
    (home / "forget_gpus").write_text("#!/bin/sh\nprintf 'unset SLURM_%s_GPUS\\n' JOB STEP\n")
    (home / "forget_gpus").chmod(0o755)
    subprocess.run(["mungekey", "--create", f"--keyfile={home}/munge.key"], check=True)
    # Snakemake calls srun without the SLURM_ variables, so `bin` goes first on a job's PATH.
    srun = home / "bin/srun"
    srun.write_text(
        f'#!/bin/sh\nexport SLURM_CONF={home}/slurm.conf\nexec {shutil.which("srun")} "$@"\n'
    )
    srun.chmod(0o755)
