"""The checks that need a GPU: `make test-gpu`. In `make test-slow` the CPU stands in for one."""

import os

import pytest

from tests.training.conftest import half_trained, toy  # noqa: F401
from vidcap.files.devices import choose_device


@pytest.fixture(scope="session")
def device():
    """A GPU that was asked for and does not work fails every test, and says why."""
    return choose_device(os.environ.get("VIDCAP_TEST_DEVICE", "cpu"))
