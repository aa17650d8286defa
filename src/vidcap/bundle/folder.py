"""A bundle on disk, which may be a stranger's: checked before anything in it is used."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeVar

from pydantic import ValidationError

from vidcap.bundle.manifest import MANIFEST, broken, read_manifest
from vidcap.config.base import Settings
from vidcap.config.features import FeatureSettings, fit_a_vlm
from vidcap.config.registry import is_plugin
from vidcap.config.training import DecodingSettings
from vidcap.errors import VidcapError
from vidcap.files.devices import choose_device
from vidcap.files.digests import file_digest
from vidcap.files.formats import read_json
from vidcap.files.hub import is_local
from vidcap.systems.stored import MemberFiles, SystemFiles

S = TypeVar("S", bound=Settings)
_HUB_NAME = re.compile(r"\w[\w.+-]*(/\w[\w.+-]*)*")
# Shards, other weights or configs, and attention kernels, which are code from the hub.
_FOLLOWED_KEY = re.compile(r"weight_map|transformers_weights|configuration_files|_implementation")


class Bundle:
    """Opening one checks its files and imports nothing. `manifest` names paths under `folder`.

    Give the `device` on which it is to make features, so that they are like its training's.
    """

    def __init__(self, folder: Path, trust_code: bool = False, device: str | None = None) -> None:
        self.folder, self.trust_code = folder.expanduser().resolve(), trust_code
        self._device = device
        self._refuse_links()
        self.manifest = read_manifest(folder.expanduser())
        self._check_files()
        for member in self.manifest.members:
            self._allow("captioner", self.captioner(member)["name"])

    def captioner(self, member: MemberFiles) -> dict[str, Any]:
        """A member's captioner settings, as plain data."""
        path = self.folder / member.model / "model.json"
        content = read_json(path)
        settings = content.get("captioner") if isinstance(content, dict) else None
        if not (isinstance(settings, dict) and isinstance(settings.get("name"), str)):
            raise broken(path, "it names no captioner")
        if "tower" not in settings:
            return settings
        # Only the manifest's names are checked, and only it knows of a copy in the bundle.
        towers = [self.feature_settings(name).backbone for name in member.features]
        if not fit_a_vlm(towers):
            raise broken(path, "its features are not those of a video-language model's tower")
        return settings | {"tower": towers[0]}

    def feature_settings(self, name: str) -> FeatureSettings:
        """With the paths of the bundle's own copies. A user's backbone is imported, if trusted."""
        features = self.manifest.features[name]
        content = features.model_dump(exclude={"copied", "trained_in"})
        if (backbone := content["backbone"]) is None:
            return FeatureSettings(**content, path=name)  # Each file is named when it is read.
        self._allow("backbone", backbone["name"])
        if not is_plugin(backbone["name"]):
            if backbone.get("weights") is not None and "weights" not in features.copied:
                raise broken(self.folder / MANIFEST, f'the weights of "{name}" are not inside it')
            if "model" in backbone and "model" not in features.copied:
                self._check_hub_name(backbone["model"], backbone.get("revision"))
        backbone |= {key: str(self.folder / backbone[key]) for key in features.copied}
        try:
            settings = FeatureSettings(**content)
        except ValidationError as error:
            raise VidcapError(
                f'{self.folder / MANIFEST}: the backbone of "{name}" can\'t be used: '
                f"{error.errors()[0]['msg'].removeprefix('Value error, ')}"
            ) from error
        if features.trained_in and self._device:
            from vidcap.features.precision import nearest

            return settings.at(nearest(features.trained_in, choose_device(self._device)))
        return settings

    def system(self, decoding: DecodingSettings | None = None) -> SystemFiles:
        """With paths that hold from anywhere, and its own decoding unless another is given."""
        manifest = self.manifest

        def located(files: S, *keys: str) -> S:
            paths = {key: self.folder / path for key in keys if (path := getattr(files, key))}
            return files.model_copy(update=paths)

        def member(files: MemberFiles) -> MemberFiles:
            tower = {"tower": self.captioner(files).get("tower")}
            return located(files, "model", "tagger").model_copy(update=tower)

        consensus = manifest.consensus and located(manifest.consensus, "neighbours", "classifier")
        if consensus and (nli := consensus.entailment):
            if consensus.nli:
                nli = nli.model_copy(update={"model": str(self.folder / consensus.nli)})
                consensus = consensus.model_copy(update={"entailment": nli})
            else:
                self._check_hub_name(nli.model, nli.revision)
        if consensus:
            grounded = consensus.features[0] if consensus.settings.grounding else None
            siglip = grounded and self.feature_settings(grounded).backbone
            consensus = consensus.model_copy(update={"siglip": siglip})
        return SystemFiles(
            members=tuple(map(member, manifest.members)),
            tagger_features=manifest.tagger_features,
            decoding=decoding or manifest.decoding,
            consensus=consensus,
        )

    def _allow(self, kind: str, name: str) -> None:
        if is_plugin(name) and not self.trust_code:
            raise VidcapError(
                f'{self.folder} names the {kind} "{name}", which is not part of vidcap. Loading it '
                "runs that code. If you trust it, pass --trust-code, or set trust_code to true."
            )

    def _check_hub_name(self, model: object, revision: object) -> None:
        for name in (model, revision or "main"):
            if not (isinstance(name, str) and _HUB_NAME.fullmatch(name)):
                raise broken(self.folder / MANIFEST, f'"{name}" is neither in it nor a hub name')
        if is_local(str(model)):
            raise VidcapError(
                f'{self.folder} needs the hub model "{model}", and a folder of that name would be '
                "read in its place. Run from another folder."
            )

    def _refuse_links(self) -> None:
        if not (self.folder / MANIFEST).exists():  # Don't walk a folder that was given by mistake.
            return
        for path in self.folder.rglob("*"):
            if path.is_symlink():
                raise VidcapError(
                    f"{path} is a link, and could lead out of the bundle. If you made the link, "
                    "copy the bundle with `cp -rL`."
                )

    def _check_files(self) -> None:
        for name, expected in self.manifest.files.items():
            path = self.folder / name
            if not path.is_file():
                raise broken(self.folder, f"{name} is missing")
            if file_digest(path) != expected:
                raise broken(path, "it has changed since the bundle was made")
        for path in [*self.folder.rglob("config*.json"), *self.folder.rglob("*.index.json")]:
            if target := next(_elsewhere(read_json(path)), None):
                raise broken(path, f'it points to "{target}", which is not beside it')


def _elsewhere(content: object, followed: bool = False) -> Iterator[str]:
    """The paths and repositories that transformers would open, given this JSON."""
    if isinstance(content, dict):
        for key, value in content.items():
            yield from _elsewhere(value, followed or bool(_FOLLOWED_KEY.search(key)))
    elif isinstance(content, list):
        for value in content:
            yield from _elsewhere(value, followed)
    elif followed and isinstance(content, str) and "/" in content:
        yield content
