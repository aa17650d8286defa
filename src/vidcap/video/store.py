"""The decoding stage: videos into a store of compressed frames."""

import logging
from collections.abc import Iterable
from pathlib import Path

from tqdm import tqdm

from vidcap.files.formats import Format
from vidcap.files.packs import Store
from vidcap.video.source import BadVideoError, Source

FRAMES = Format("frames", 1)
logger = logging.getLogger(__name__)


def decode_videos(sources: Iterable[Source], store: Path, fps: float) -> dict[str, str]:
    """Add the clips that the store lacks. Returns the cause for each id that can't be decoded."""
    from vidcap.video.compressed import compress

    sources = list(sources)
    frames = Store(store, FRAMES)
    todo = {source.key: source for source in sources if source.key not in frames}
    causes = {}
    for key, source in tqdm(todo.items(), "Decoding", unit="video", disable=None):
        check = source.watch()
        try:
            with frames.add(key) as output:
                compress(source.path, fps, source.start, source.end, output)
                check()
        except BadVideoError as error:
            check(error)
            logger.warning("%s", error)
            causes[key] = error.cause
    frames.fold(source.key for source in sources)
    logger.info(
        "Decoded %d videos; %d were already stored and %d failed.",
        len(todo) - len(causes),
        len({source.key for source in sources}) - len(todo),
        len(causes),
    )
    return {source.id: causes[source.key] for source in sources if source.key in causes}
