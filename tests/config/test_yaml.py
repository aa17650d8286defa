import pytest
from pydantic import TypeAdapter, ValidationError

from vidcap.config.base import Count
from vidcap.config.merge import merge
from vidcap.config.read import read_config
from vidcap.errors import VidcapError


@pytest.fixture
def read(tmp_path):
    def read(text):
        (tmp_path / "a.yaml").write_text(text)
        return read_config(tmp_path / "a.yaml")

    return read


@pytest.mark.parametrize("name", ["2024-02-30", "2024-03-12", "2024-03-12 10:00:00", "1e2"])
def test_a_folder_stays_text(read, name):
    assert read(f"videos: {name}") == {"videos": name}


def test_a_value_that_cannot_be_read_is_named(read):
    with pytest.raises(VidcapError, match=r'a\.yaml, line 2: "0x_".*quotes'):
        read("cache: here\nvideos: 0x_")


@pytest.mark.parametrize("section", ["features", "systems", "datasets"])
def test_an_empty_section_erases_nothing(read, section):
    defaults = {section: {"a": {"rl": {"gamma": 1}}}}
    assert merge(defaults, read(f"{section}:\n  # b: 1")) == defaults
    assert merge(defaults, read(f"{section}:\n  a:\n    rl: null")) == {
        section: {"a": {"rl": None}}
    }


def test_a_count_may_have_an_exponent(read):
    count = TypeAdapter(Count).validate_python
    assert count(read("batch_videos: 1e2")["batch_videos"]) == 100
    with pytest.raises(ValidationError, match="integer"):
        count("15e-1")


def levels(count, each):
    return "a0: &a0 {x: 1}\n" + "".join(f"a{n + 1}: &a{n + 1} {each(n)}\n" for n in range(count))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a: " + "[" * 5000, "line 1: it is nested over 32 deep"),
        (levels(2000, lambda n: f"[*a{n}]"), "nested over 32 deep"),
        ("systems: &a\n  mine: *a", "line 2: an alias stands inside its own anchor"),
        (levels(20, lambda n: f"[*a{n}, *a{n}, *a{n}]"), "over 20,000 values"),
        (levels(30, lambda n: f"{{<<: [*a{n}, *a{n}]}}"), "over 20,000 values"),
        ("#" * 2**21, "over 1 MB"),
    ],
    ids=range(6),
)
def test_what_would_never_finish_is_refused(read, text, message):
    with pytest.raises(VidcapError, match=message):
        read(text)


def test_aliases_work(read):
    assert read("a: &a {x: 1}\nb: {<<: *a, y: 2}")["b"] == {"x": 1, "y": 2}
