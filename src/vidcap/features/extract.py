"""A backbone's features of each clip: into the store that datasets share, and out to a split."""

import logging
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

import safetensors.numpy
from tqdm import tqdm

from vidcap.config.features import FeatureSettings
from vidcap.errors import VidcapError
from vidcap.features.file import Rows, Times, write_features
from vidcap.files.formats import Format
from vidcap.files.packs import Store
from vidcap.video.source import BadVideoError, Source
from vidcap.video.store import FRAMES

if TYPE_CHECKING:
    import torch

ROWS = Format("rows", 1)
logger = logging.getLogger(__name__)


def extract_features(
    sources: Iterable[Source],
    frames: Path | None,
    store: Path,
    settings: FeatureSettings,
    device: "torch.device | str",
) -> dict[str, str]:
    """Add the clips that the store lacks. Returns the cause for each id that has no features.

    `frames` is the store that `decode_videos` filled, or None to read the videos themselves.
    """
    if settings.backbone is None:
        raise VidcapError("These features have a `path` and no `backbone`. Import them instead.")
    sources = list(sources)
    features = Store(store, ROWS)
    todo = {source.key: source for source in sources if source.key not in features}
    decoded = None if frames is None or settings.streams else Store(frames, FRAMES)
    causes = {key: "it was not decoded" for key in todo if not (decoded is None or key in decoded)}
    if ready := [source for key, source in todo.items() if key not in causes]:
        from vidcap.features.encoder import VideoEncoder  # Only now is torch needed.

        checks = {source.key: source.watch() for source in ready if decoded is None}
        results = VideoEncoder(settings, device).encode_all(ready, decoded)
        for source, result in tqdm(results, "Extracting", len(ready), unit="video", disable=None):
            if check := checks.get(source.key):
                check(result)
            if isinstance(result, BadVideoError):
                logger.warning("%s", result)
                causes[source.key] = result.cause
            else:
                with features.add(source.key) as entry:
                    entry.write(safetensors.numpy.save({"rows": result[0], "times": result[1]}))
    features.fold(source.key for source in sources)
    logger.info(
        "Extracted %d videos; %d were already stored and %d failed.",
        len(todo) - len(causes),
        len({source.key for source in sources}) - len(todo),
        len(causes),
    )
    return {source.id: causes[source.key] for source in sources if source.key in causes}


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

    def item(id: str) -> tuple[str, Rows, Times]:
        with stored[id].open(keys[id]) as entry:
            arrays = safetensors.numpy.load(entry.read())
        return id, arrays["rows"], arrays["times"]

    write_features(output, map(item, sorted(keys)))
