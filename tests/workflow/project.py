"""A scratch project, driven as a user would: by its config, its files and the commands."""

import compileall
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from py_compile import PycInvalidationMode

import yaml

from tests.workflow import warm
from vidcap.config.merge import merge
from vidcap.files.formats import read_tsv

ROOT = Path(__file__).parents[2]
TABLE = "results/tables/mine.tsv"
CORES = os.environ.get("VIDCAP_TEST_CORES", "2")
_SOURCE = ("Snakefile", "config", "envs", "profiles", "src", "workflow")


@dataclass(frozen=True)
class Project:
    folder: Path
    source: Path  # A copy of vidcap, which stands in for the installed one.
    programs: Path  # The PATH, which has no Java.

    def __truediv__(self, path):
        return self.folder / path

    def at(self, folder):
        """An empty project with the same vidcap."""
        folder.mkdir(parents=True, exist_ok=True)
        return Project(folder, self.source, self.programs)

    def copy(self, folder):
        """The same files in another place, with their times kept."""
        shutil.copytree(self.folder, folder, symlinks=True)
        return self.at(folder)

    def with_own_source(self, folder):
        """The same project with another installation of vidcap, which a test may edit."""
        return Project(self.folder, copy_source(self.source, folder), self.programs)

    def configure(self, **settings):
        """Lay settings over those in vidcap.yaml."""
        path = self / "vidcap.yaml"
        old = yaml.safe_load(path.read_bytes()) if path.exists() else {}
        path.write_text(yaml.safe_dump(merge(old, settings)), "utf-8")

    def configure_dataset(self, **settings):
        self.configure(datasets={"mine": settings})

    @property
    def environment(self):
        return os.environ | {
            "PATH": str(self.programs),
            "PYTHONPATH": str(self.source / "src"),
            "HF_HUB_OFFLINE": "1",
            "CUDA_VISIBLE_DEVICES": "",
        }

    def snakemake_command(self, *arguments):
        snakefile = self.source / "Snakefile"
        return [sys.executable, "-m", "snakemake", "-s", snakefile, "--nocolor", *arguments]

    def snakemake(self, *arguments, **options):
        return self.run(self.snakemake_command(*arguments, "--cores", CORES), **options)

    def vidcap(self, *arguments, **options):
        return self.run([sys.executable, "-m", "vidcap", *arguments], **options)

    def python(self, code, *arguments, **options):
        return self.run([sys.executable, "-c", code, *arguments], **options)

    def run(self, command, fails=False, env=None):
        """All that the command printed. However it ends, a user must see no traceback.

        With `env`, even an empty one, it gets a new Python, as `vidcap run` does for itself.
        """
        if env is None and command[0] == sys.executable and command[2:4] != ["vidcap", "run"]:
            code, output = warm.run(command[1:], self.folder, self.environment)
        else:
            pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
            environment = self.environment | (env or {})
            done = subprocess.run(command, cwd=self.folder, env=environment, **pipes)
            code, output = done.returncode, done.stdout
        assert bool(code) == fails, output[-4000:]
        assert "Traceback" not in output, output
        return output

    @contextmanager
    def start(self, command, env=None):
        """Run a command in the background. What it prints goes to started.log."""
        environment = self.environment | (env or {})
        with (self / "started.log").open("w") as log:
            process = subprocess.Popen(
                command,
                cwd=self.folder,
                env=environment,
                stdout=log,
                stderr=log,
                process_group=0,
                # A shell's background job, as CI may be, passes on that it ignores Ctrl-C.
                preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
            )
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()

    def pending(self, *targets, **options):
        """The jobs that would run, named as `jobs_in` names them."""
        return jobs_in(self.snakemake(*(targets or [TABLE]), "--dry-run", **options))

    def read_json(self, path):
        return json.loads((self / path).read_bytes())

    def read_tsv(self, path):
        return read_tsv(self / path)


def jobs_in(output, saying=""):
    """Each job's rule and wildcards, such as "train_captioner xe 1". "mine" goes unsaid."""
    jobs = set()
    for rule, block in re.findall(r"^(?:local)?rule (\w+):\n((?:    .*\n)+)", output, re.M):
        if saying not in block:
            continue
        wildcards = "".join(re.findall(r"^    wildcards: (.*)$", block, re.M))
        values = re.findall(r"\w+=([^,]+)", wildcards)
        rule = rule.removesuffix("_rl")  # A model's name says which objective trains it.
        jobs.add(" ".join([rule, *(value for value in values if value != "mine")]))
    return jobs


def counted(verb, output):
    """How many videos the jobs say that they "Decoded" or "Extracted"."""
    return sum(map(int, re.findall(rf"{verb} (\d+) videos", output)))


def wait_until(condition, what):
    deadline = time.monotonic() + 900
    while not condition():
        assert time.monotonic() < deadline, f"gave up waiting until {what}"
        time.sleep(0.2)


def edit(path, old, new):
    text = path.read_text("utf-8")
    assert old in text
    path.write_text(text.replace(old, new, 1), "utf-8")


def copy_source(source, folder):
    """Every file of the copy has a new time, as after reinstalling."""
    folder.mkdir(parents=True)
    ignore = shutil.ignore_patterns("__pycache__") if source == ROOT else None
    for name in _SOURCE:
        if (source / name).is_dir():
            shutil.copytree(source / name, folder / name, ignore=ignore, copy_function=shutil.copy)
        else:
            shutil.copy(source / name, folder / name)
    return folder


def install_wheel(source, folder):
    """Build a wheel and install it. What is returned stands for `Project.source`."""
    checkout, site = copy_source(source, folder / "checkout"), folder / "installed" / "src"
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, checkout)
    for bytecode in list(checkout.rglob("__pycache__")):
        shutil.rmtree(bytecode)
    build = [sys.executable, "-m", "build", "--wheel", "--no-isolation", "-o", folder, checkout]
    subprocess.run(build, check=True, capture_output=True)
    shutil.rmtree(checkout)
    (wheel,) = folder.glob("*.whl")
    install = [sys.executable, "-m", "pip", "install", "--no-deps", "--no-index", "-t", site, wheel]
    subprocess.run(install, check=True, capture_output=True)
    return site.parent


def compiled(source):
    """With bytecode that goes by content, and so serves copies too."""
    compileall.compile_dir(source, quiet=1, invalidation_mode=PycInvalidationMode.CHECKED_HASH)
    return source


def link_programs(folder):
    """Fill a folder with all that is on the PATH but Java, whose METEOR takes long to start."""
    folder.mkdir(parents=True)
    for place in filter(Path.is_dir, map(Path, os.get_exec_path())):
        for program in place.absolute().iterdir():
            if program.name != "java" and not (folder / program.name).is_symlink():
                (folder / program.name).symlink_to(program)
    return folder
