"""A bundle as a describer."""

from dataclasses import dataclass
from pathlib import Path

from vidcap.bundle.folder import Bundle
from vidcap.bundle.manifest import MANIFEST, read_manifest
from vidcap.captioning.describer import Abilities, Describer
from vidcap.files.digests import ContentDigests
from vidcap.systems.confidence import Calibrated
from vidcap.systems.stored import open_system


@dataclass(frozen=True)
class Trained:
    folder: Path
    trust_code: bool = False

    def abilities(self) -> Abilities:
        manifest = read_manifest(self.folder)
        return Abilities(
            beam=manifest.decoding.beam,
            entities=bool(manifest.taggers),
            calibrated_on=manifest.confidence.fitted_on if manifest.confidence else None,
            imported=manifest.imported,
            reads_videos=len(manifest.imported) < len(manifest.features),
        )

    def identity(self, digests: ContentDigests) -> object:
        return digests.of(self.folder / MANIFEST)  # It has the digests of all the other files.

    def load(self, device: str, bare: bool = False) -> Describer:
        from vidcap.captioning.on_features import SystemDescriber

        bundle = Bundle(self.folder, self.trust_code, device)
        files, confidence = bundle.system(), None if bare else bundle.manifest.confidence
        read = [name for name in bundle.manifest.features if name in files.feature_sets]
        aside = [name for name in bundle.manifest.features if confidence and name not in read]
        sets = {name: bundle.feature_settings(name) for name in read + aside}
        with open_system(files, device) as plain:
            system = Calibrated(plain, confidence, sets, device) if confidence else plain
        grounding = confidence.grounding if confidence else None
        describer = SystemDescriber(system, sets, files.decoding, device, grounding, aside)
        describer.summarises = False
        return describer
