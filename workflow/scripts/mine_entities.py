"""Mine the entities of one split's captions."""

from pathlib import Path

from harness import Job
from vidcap.config.entities import EntitySettings
from vidcap.entities.mining import mine_entities

with Job(globals()["snakemake"]) as job:
    settings = job.settings("entities", EntitySettings)
    own = Path(settings.stanza_folder).expanduser() if settings.stanza_folder else None
    folder = own or job.optional_input("stanza")
    mine_entities(job.input("clips"), job.output("mined"), settings.miner, folder, job.device_name)
