import os
from pathlib import Path

import pytest
from hypothesis import settings

# Tests run side by side, one on each core.
os.environ.setdefault("OMP_NUM_THREADS", "1")

settings.register_profile("vidcap", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("vidcap")


@pytest.fixture(scope="session")
def real_data():
    """The folder of real clips and annotations, which is not part of the repository."""
    default = Path(__file__).parents[2] / "shared" / "data"
    folder = Path(os.environ.get("VIDCAP_TEST_DATA", default))
    if not folder.is_dir():
        pytest.skip(f"no real data at {folder}; set VIDCAP_TEST_DATA")
    return folder


@pytest.fixture
def server(tmp_path, monkeypatch):
    """A served model, with no key and no answers from before."""
    from tests.server import Server

    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "user_cache"))
    monkeypatch.delenv("VIDCAP_API_KEY", raising=False)
    with Server() as running:
        yield running
