"""One real small build, made once and copied by each test that needs one.

While you work on a test, set VIDCAP_TEST_BUILD to a folder: the build then stays there, with the
copy of the source that made it.
"""

import fcntl
import os
from pathlib import Path

import pytest

from tests.workflow import released as old
from tests.workflow import warm
from tests.workflow.project import (
    ROOT,
    TABLE,
    Project,
    compiled,
    copy_source,
    install_wheel,
    link_programs,
)
from vidcap.files.atomic import remove


@pytest.fixture(scope="session")
def unbuilt(tmp_path_factory):
    """The small project's config, data and models, where the build will be. For reading only."""
    base = tmp_path_factory.getbasetemp()
    base = base.parent if "PYTEST_XDIST_WORKER" in os.environ else base
    home = Path(os.environ.get("VIDCAP_TEST_BUILD", base / "small")).absolute()
    home.mkdir(parents=True, exist_ok=True)
    project = Project(home / "unbuilt", home / "source", home / "programs")
    with (home / "prepare.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (project / "vidcap.yaml").exists():
            from tests.workflow.small import prepare

            for folder in (project.folder, project.source, project.programs):
                remove(folder)
            compiled(copy_source(ROOT, project.source))
            link_programs(project.programs)
            prepare(project)
    os.environ[warm.SHARED] = project.environment["PYTHONPATH"]
    return project


@pytest.fixture(scope="session")
def built(unbuilt):
    """The small project with its table built; build.log has what that printed. For reading only."""
    folder = unbuilt.folder.with_name("built")
    with folder.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        project = unbuilt.at(folder) if folder.exists() else unbuilt.copy(folder)
        if not (project / "build.log").exists():
            (project / "build.log").write_text(project.snakemake(TABLE), "utf-8")
    return project


@pytest.fixture(scope="session", params=[old.FIRST, old.SECOND], ids=lambda commit: commit[:7])
def released(unbuilt, request):
    """A project that an earlier release has built, with that release's code. For reading only."""
    folder = unbuilt.folder.with_name(f"built-by-{request.param[:7]}")
    project = Project(folder, folder.with_name(request.param), unbuilt.programs)
    with folder.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (project / "captions.txt").exists():
            old.check_out(request.param, project.source)
            remove(folder)
            unbuilt.copy(folder)
            old.build(project, request.param)
    return project


@pytest.fixture(scope="session")
def wheel(unbuilt, tmp_path_factory):
    """A `Project.source` that a wheel has installed."""
    return install_wheel(unbuilt.source, tmp_path_factory.mktemp("wheel"))


@pytest.fixture
def project(built, tmp_path):
    """A test's own copy of the finished build."""
    return built.copy(tmp_path / "project")


@pytest.fixture
def fresh(unbuilt, tmp_path):
    """A test's own copy of the small project, with nothing built."""
    return unbuilt.copy(tmp_path / "fresh")
