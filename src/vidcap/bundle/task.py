"""A captioner that is not loaded yet, and what is asked of it. A run may find nothing to do."""

from collections.abc import Generator, Iterable
from dataclasses import asdict, dataclass
from pathlib import Path

from vidcap.bundle.manifest import MANIFEST
from vidcap.bundle.pretrained import Pretrained
from vidcap.bundle.records import Job, Record, Request
from vidcap.config.training import DecodingSettings
from vidcap.files.digests import ContentDigests


@dataclass(frozen=True)
class Task:
    model: Path | Pretrained
    request: Request
    device: str
    trust_code: bool
    decoding: DecodingSettings | None = None  # In place of the model's own.

    def identity(self, digests: ContentDigests) -> object:
        """All that a video's records depend on but the video, as plain data."""
        if isinstance(self.model, Path):  # A manifest has the digests of all its bundle's files.
            model: object = digests.of(self.model.expanduser() / MANIFEST)
        else:
            model = self.model.identity(digests)
        asked = {key: value for key, value in asdict(self.request).items() if value}
        return [model, asked, self.decoding and self.decoding.model_dump()]

    def run(self, jobs: Iterable[Job]) -> Generator[Record]:
        from vidcap.bundle.captioner import VideoCaptioner

        captioner = VideoCaptioner(self.model, self.device, self.trust_code)
        captioner.decoding = self.decoding or captioner.decoding
        yield from captioner.run(jobs, self.request)
