import os
import re

import pytest

from tests.video.faults import flip_byte, python
from vidcap.errors import VidcapError
from vidcap.files import packs
from vidcap.files.formats import Format
from vidcap.files.packs import Store, prune, stored_keys

KIND = Format("test", 1)


def add(folder, keys, fold=True):
    store = Store(folder, KIND)
    for key in keys:
        with store.add(key) as entry:
            entry.write(key.encode() * 1000)
    if fold:
        store.fold()


def read(store, key):
    with store.open(key) as entry:
        return entry.read()


def size(folder):
    return sum(file.stat().st_size for file in folder.iterdir())


def test_a_long_job_folds_as_it_goes(tmp_path, monkeypatch):
    monkeypatch.setattr(packs, "FOLD_EVERY", 5)
    add(tmp_path, "abcdefghijkl", fold=False)
    assert sorted(name[:4] for name in os.listdir(tmp_path)) == ["jour", "jour", "pack", "pack"]
    assert stored_keys(tmp_path) == set("abcdefghijkl")


def test_small_additions_do_not_add_files_for_ever(tmp_path, monkeypatch):
    monkeypatch.setattr(packs, "MAX_PACKS", 4)
    for number in range(30):
        add(tmp_path, [str(number)])
        assert len(os.listdir(tmp_path)) <= 4
    store = Store(tmp_path, KIND)
    assert all(read(store, str(number)) == b"%d" % number * 1000 for number in range(30))


def test_a_reader_follows_an_entry_that_another_job_packed(tmp_path):
    add(tmp_path, "ab", fold=False)
    reader = Store(tmp_path, KIND)
    Store(tmp_path, KIND).fold("a")
    assert sorted(name[:9] for name in os.listdir(tmp_path))[0] == "journal-b"
    assert read(reader, "a") == b"a" * 1000


def test_jobs_side_by_side_lose_nothing(tmp_path):
    job = """
import sys
from pathlib import Path
from vidcap.files import packs
from vidcap.files.formats import Format

packs.MAX_PACKS, packs.FOLD_EVERY = 3, 2
folder, kind = Path(sys.argv[1]), Format("test", 1)
store, keys = packs.Store(folder, kind), []
for number in range(40):
    keys.append(f"{sys.argv[2]}{number}" if number % 4 else f"shared{number}")
    with store.add(keys[-1]) as entry:
        entry.write(keys[-1].encode())
    assert packs.stored_keys(folder) >= set(keys)
    with store.open(keys[number // 2]) as entry:
        assert entry.read() == keys[number // 2].encode()
store.fold()
"""
    jobs = [python(job, tmp_path, name, stdout=None) for name in "abc"]
    assert [job.wait() for job in jobs] == [0, 0, 0]
    store = Store(tmp_path, KIND)
    assert len(list(store)) == 3 * 30 + 10
    assert all(read(store, key) == key.encode() for key in store)


def test_prune(tmp_path):
    add(tmp_path, "abc")
    add(tmp_path, "de")
    add(tmp_path, "af", fold=False)
    old, new = tmp_path / ".old.partial", tmp_path / ".new.partial"
    old.write_bytes(bytes(5000))
    os.utime(old, (0, 0))
    new.touch()
    before = size(tmp_path)
    promised = prune(tmp_path, {"a", "b", "f"}, dry_run=True)
    assert size(tmp_path) == before
    assert prune(tmp_path, {"a", "b", "f"}) == promised
    assert promised == pytest.approx(before - size(tmp_path), rel=0.02)
    assert promised > 9000
    store = Store(tmp_path, KIND)
    assert {key: read(store, key)[:1] for key in store} == {"a": b"a", "b": b"b", "f": b"f"}
    assert new.exists()
    assert prune(tmp_path / "absent", set()) == 0


@pytest.mark.parametrize("position", [0, 500, -3, -50, -62])
def test_damage_is_named(tmp_path, position):
    add(tmp_path, "a")
    (pack,) = tmp_path.iterdir()
    flip_byte(pack, position)
    with pytest.raises(VidcapError, match=f"{re.escape(str(pack))} is damaged.*Delete it"):
        read(Store(tmp_path, KIND), "a")


def test_another_kind_of_store_is_refused(tmp_path):
    add(tmp_path, "a")
    with pytest.raises(VidcapError, match="not a vidcap frames file"):
        Store(tmp_path, Format("frames", 1))
