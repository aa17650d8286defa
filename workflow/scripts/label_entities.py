"""Choose the entity vocabulary, and list each training video's entities."""

from harness import Job
from vidcap.entities.labels import (
    build_entity_vocabulary,
    load_entity_vocabulary,
    write_video_entities,
)
from vidcap.errors import VidcapError

with Job(globals()["snakemake"]) as job:
    mined, vocabulary = job.input("mined"), job.output("vocabulary")
    build_entity_vocabulary(mined, vocabulary, job.arguments["min_videos"])
    write_video_entities(mined, vocabulary, job.output("videos"))

    count = len(load_entity_vocabulary(vocabulary))
    for system, k in job.arguments["least"].items():
        if k > count:
            raise VidcapError(
                f"systems.{system}.captioner.k is {k}, but there are only {count} entities. "
                "Lower k, or the dataset's entities.min_videos."
            )
