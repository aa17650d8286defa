import pytest

from tests.training.toy import make_toy, small


@pytest.fixture(scope="session")
def toy(tmp_path_factory):
    return make_toy(tmp_path_factory.mktemp("toy"))


@pytest.fixture(scope="session")
def half_trained(toy, tmp_path_factory):
    """A model that knows the form of a caption, and still gets many words wrong."""
    captioner = small("lstm_attention", standardize=True)
    return toy.fit(
        captioner, tmp_path_factory.mktemp("half_trained"), epochs=7, learning_rate=0.015
    )
