"""The extraction stage: a backbone's features of each clip, into a store."""

import logging
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from tqdm import tqdm

from vidcap.config.features import FeatureSettings
from vidcap.errors import VidcapError
from vidcap.features.store import ROWS, save_rows
from vidcap.files.packs import Store
from vidcap.video.source import BadVideoError, Source
from vidcap.video.store import FRAMES

if TYPE_CHECKING:
    import torch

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
    decoded = None if frames is None or settings.backbone.streams else Store(frames, FRAMES)
    causes = {key: "it was not decoded" for key in todo if not (decoded is None or key in decoded)}
    if ready := [source for key, source in todo.items() if key not in causes]:
        from vidcap.features.encoder import VideoEncoder  # Only now is torch needed.

        results = VideoEncoder(settings, device).encode_all(ready, decoded)
        for source, result in tqdm(results, "Extracting", len(ready), unit="video", disable=None):
            if isinstance(result, BadVideoError):
                logger.warning("%s", result)
                causes[source.key] = result.cause
            else:
                save_rows(features, source.key, *result)
    features.fold(source.key for source in sources)
    logger.info(
        "Extracted %d videos; %d were already stored and %d failed.",
        len(todo) - len(causes),
        len({source.key for source in sources}) - len(todo),
        len(causes),
    )
    return {source.id: causes[source.key] for source in sources if source.key in causes}
