"""Which code counts as a job's own, and which changes to it count."""

import sys

import pytest

from vidcap.errors import VidcapError
from vidcap.project import code


def test_a_code_digest_follows_imports_and_ignores_prose(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "lab").mkdir()
    (tmp_path / "lab/model.py").write_text("def build():\n    from .layers import WIDTH\n")

    def digests(layers, unused=""):
        (tmp_path / "lab/layers.py").write_text(layers)
        (tmp_path / "lab/unused.py").write_text(unused)
        code.read_module.cache_clear()
        code._with_imports.cache_clear()
        return code.Code.of(["lab.model"], {}).digests

    first = digests("WIDTH = 8\n")
    assert digests('"""Layers."""\n\nWIDTH = (8)  # Small.\n', unused="x = 1") == first
    assert digests("WIDTH = 9\n") != first
    assert "lab" not in sys.modules
    with pytest.raises(VidcapError, match=r"layers\.py, line 2"):
        digests("WIDTH = 9\nDEPTH =")


def test_a_code_digest_follows_a_helper_in_the_working_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "own_model.py").write_text("import own_helper")
    found = set()
    for value in (1, 2):
        (tmp_path / "own_helper.py").write_text(f"SIZE = {value}")
        code.read_module.cache_clear()
        code._with_imports.cache_clear()
        found.add(code.Code.of(["own_model"], {}).digests["own_helper"])
    assert len(found) == 2
