"""Choose the entity vocabulary, and list each training video's entities."""

from pathlib import Path

from vidcap.project.script import script
from vidcap.entities.labels import (
    build_entity_vocabulary,
    load_entity_vocabulary,
    write_video_entities,
)
from vidcap.errors import VidcapError


@script
def main(
    mined: Path, min_videos: int, least: dict[str, int], vocabulary: Path, videos: Path
) -> None:
    build_entity_vocabulary(mined, vocabulary, min_videos)
    write_video_entities(mined, vocabulary, videos)

    count = len(load_entity_vocabulary(vocabulary))
    for system, k in least.items():
        if k > count:
            raise VidcapError(
                f"systems.{system}.captioner.k is {k}, but there are only {count} entities. "
                "Lower k, or the dataset's entities.min_videos."
            )
