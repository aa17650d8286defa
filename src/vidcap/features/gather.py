"""From the store that datasets share to one split's own file."""

from collections.abc import Mapping
from pathlib import Path

from vidcap.errors import VidcapError
from vidcap.features.file import write_features
from vidcap.features.store import ROWS, load_rows
from vidcap.files.packs import Store


def gather_features(
    keys: Mapping[str, str], store: Path | Mapping[str, Path], output: Path
) -> None:
    """Write the features of each id, which the store, or the id's own, holds under its key."""
    folders = dict.fromkeys(keys, store) if isinstance(store, Path) else store
    opened = {folder: Store(folder, ROWS) for folder in set(folders.values())}
    stored = {id: opened[folders[id]] for id in keys}
    if absent := [id for id, key in keys.items() if key not in stored[id]]:
        raise VidcapError(
            f"{folders[absent[0]]} has no features for {len(absent)} videos, such as "
            f'"{absent[0]}". Extract them again.'
        )
    write_features(output, ((id, *load_rows(stored[id], keys[id])) for id in sorted(keys)))
