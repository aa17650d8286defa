"""A video's features as an entry of a store."""

import safetensors.numpy

from vidcap.features.file import Rows, Times
from vidcap.files.formats import Format
from vidcap.files.packs import Store

ROWS = Format("rows", 1)


def save_rows(store: Store, key: str, rows: Rows, times: Times) -> None:
    with store.add(key) as entry:
        entry.write(safetensors.numpy.save({"rows": rows, "times": times}))


def load_rows(store: Store, key: str) -> tuple[Rows, Times]:
    with store.open(key) as entry:
        arrays = safetensors.numpy.load(entry.read())
    return arrays["rows"], arrays["times"]
