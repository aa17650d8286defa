"""Mine the entities of one split's captions."""

from pathlib import Path

from vidcap.project.script import Job, script
from vidcap.config.entities import EntitySettings
from vidcap.entities.mining import mine_entities


@script
def main(clips: Path, stanza: Path | None, entities: EntitySettings, mined: Path, job: Job) -> None:
    folder = Path(entities.stanza_folder).expanduser() if entities.stanza_folder else stanza
    mine_entities(clips, mined, entities.miner, folder, job.device)
