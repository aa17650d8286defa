"""A blind comparison of two systems: the page that raters get, and the key that they don't."""

import logging
import random
from collections.abc import Mapping
from pathlib import Path

from tqdm import tqdm

from vidcap.errors import VidcapError
from vidcap.files.digests import digest
from vidcap.metrics.captions import load_captions
from vidcap.report.page import data_url, write_page
from vidcap.report.tally import ANSWERS, CRITERIA, Item, Key
from vidcap.video.source import BadVideoError, Source
from vidcap.video.thumbnails import preview_mp4

logger = logging.getLogger(__name__)

CLIP_HEIGHT = 240
MAX_CLIP_BYTES = 300 * 10**6  # In all. Browsers refuse to parse much more.


def write_comparison(
    captions_a: Path,
    captions_b: Path,
    names: tuple[str, str],
    sources: Mapping[str, Source],
    count: int,
    seed: int,
    page: Path,
    key: Path,
) -> None:
    """Sample `count` videos that both systems captioned. Each system is first on half of them."""
    if names[0] == names[1]:
        raise VidcapError(f'{page}: both systems are "{names[0]}". Name two different ones.')
    a, b = load_captions(captions_a), load_captions(captions_b)
    clips = _sample_clips([sources[id] for id in a if id in b and id in sources], count, seed)
    if not clips:
        raise VidcapError(
            f"{captions_a} and {captions_b} share no video that can be played. Raters need the "
            "video files, not only features: check the dataset's `videos`."
        )
    if len(clips) < count:
        logger.warning("%s has %d videos, not %d: there are no more.", page, len(clips), count)

    # Drawn from more than the seed, so that the order differs from one comparison to the next.
    rng = random.Random(digest([seed, names, a, b]))
    odd_one = rng.randrange(2)
    a_first = [index % 2 == odd_one for index in range(len(clips))]
    rng.shuffle(a_first)
    items = [Item(id, a[id], b[id], first) for id, first in zip(clips, a_first, strict=True)]
    secret = Key(tuple(names), tuple(items))

    shown = [
        {
            "clip": data_url("video/mp4", clips[item.id]),
            "captions": [item.a, item.b] if item.a_first else [item.b, item.a],
        }
        for item in items
    ]
    data = {"header": ANSWERS.header | {"comparison": secret.comparison}, "items": shown}
    secret.save(key)  # First, so that no page is ever without its key.
    write_page("comparison.html", page, data=data, criteria=CRITERIA)


def _sample_clips(sources: list[Source], count: int, seed: int) -> dict[str, bytes]:
    """The same videos for every pair of systems. One that can't be played gives way to the next."""
    clips: dict[str, bytes] = {}
    with tqdm(total=min(count, len(sources)), desc="Clips", disable=None) as progress:
        for source in sorted(sources, key=lambda source: digest([seed, source.id])):
            if len(clips) == count:
                break
            try:
                clips[source.id] = preview_mp4(source, CLIP_HEIGHT)
                progress.update()
            except BadVideoError as error:
                logger.warning("%s is left out of the comparison: %s.", source.path, error.cause)
            if sum(map(len, clips.values())) > MAX_CLIP_BYTES:
                raise VidcapError(
                    f"With {source.path}, the clips pass {MAX_CLIP_BYTES // 10**6} MB, too much "
                    f"for one page. Set `human_evaluation.videos` below {len(clips)}, or cut long "
                    "videos into segments."
                )
    return clips
