"""From the store that datasets share to one split's own file."""

from collections.abc import Mapping
from pathlib import Path

from vidcap.errors import VidcapError
from vidcap.features.file import write_features
from vidcap.features.store import ROWS, load_rows
from vidcap.files.packs import Store


def gather_features(keys: Mapping[str, str], store: Path, output: Path) -> None:
    """Write the features of each id, which the store holds under its key."""
    stored = Store(store, ROWS)
    if absent := [id for id, key in keys.items() if key not in stored]:
        raise VidcapError(
            f'{store} has no features for {len(absent)} videos, such as "{absent[0]}". '
            "Extract them again."
        )
    write_features(output, ((id, *load_rows(stored, keys[id])) for id in sorted(keys)))
