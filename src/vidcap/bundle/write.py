"""The stage that gathers a system into a folder that works anywhere."""

import shutil
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from vidcap.bundle.manifest import (
    CARD,
    MANIFEST,
    BundledConsensus,
    BundledMember,
    FeatureSet,
    Manifest,
    model_files,
)
from vidcap.config.features import FeatureSettings
from vidcap.config.rewards import EntailmentSettings
from vidcap.config.training import DecodingSettings
from vidcap.errors import VidcapError
from vidcap.files.atomic import atomic_path
from vidcap.files.digests import ContentDigests, digest, file_digest
from vidcap.files.download import download, is_url
from vidcap.files.formats import read_json
from vidcap.files.hub import is_local, snapshot
from vidcap.search.neighbours import Neighbours

# Named here, because the modules that write them import torch.
_WEIGHTS = "weights.safetensors"
_DESCRIPTIONS = {"models": "model.json", "taggers": "tagger.json", "judge": "classifier.json"}


@dataclass(frozen=True)
class MemberFiles:
    label: str
    model: Path  # Its folder.
    features: Sequence[str]  # The names of the sets that it reads.
    tagger: Path | None = None  # The folder, if the model reads entities.


@dataclass(frozen=True)
class ConsensusFiles:
    neighbours: Path  # This file holds the consensus settings too.
    features: Sequence[str]  # The names of the sets that it was built from.
    entailment: EntailmentSettings | None = None  # The exact judge, or the distilled one's teacher.
    classifier: Path | None = None  # The distilled judge's folder.


def write_bundle(
    members: Sequence[MemberFiles],
    features: Mapping[str, FeatureSettings],
    decoding: DecodingSettings,
    card: str,
    output: Path,
    *,
    tagger_features: Sequence[str] = (),
    consensus: ConsensusFiles | None = None,
) -> None:
    """`features` may hold more sets than the system reads. `card` is Markdown."""
    if output.exists() and not (output / MANIFEST).is_file() and _holds_files(output):
        raise VidcapError(f"{output} exists and is not a bundle. Move it, or name another folder.")
    taggers = list(dict.fromkeys(member.tagger for member in members if member.tagger))
    tagger_features = tagger_features if taggers else ()
    used = [name for member in members for name in member.features]
    used += [*tagger_features, *(consensus.features if consensus else ())]
    if unknown := set(used) - features.keys():
        raise VidcapError(f'{output}: the features "{min(unknown)}" have no settings. Give them.')

    with atomic_path(output) as bundle:
        bundle.mkdir()
        places = {each: _copy_trained(each, bundle, "taggers", n) for n, each in enumerate(taggers)}
        bundled = [
            BundledMember(
                label=member.label,
                model=_copy_trained(member.model, bundle, "models", number),
                features=tuple(member.features),
                tagger=places[member.tagger] if member.tagger else None,
            )
            for number, member in enumerate(members)
        ]
        widths, digests = _widths(members, tagger_features), ContentDigests()
        sets = {
            name: _copy_features(features[name], widths.get(name), bundle, digests)
            for name in dict.fromkeys(used)
        }
        chooser = _copy_consensus(consensus, bundle) if consensus else None
        files = sorted(file for file in bundle.rglob("*") if file.is_file())
        Manifest(
            members=tuple(bundled),
            features=sets,
            tagger_features=tuple(tagger_features),
            decoding=decoding,
            consensus=chooser,
            files={file.relative_to(bundle).as_posix(): file_digest(file) for file in files},
        ).save(bundle)
        (bundle / CARD).write_text(card, encoding="utf-8")


def _holds_files(path: Path) -> bool:
    return path.is_file() or any(file.is_file() for file in path.rglob("[!.]*"))


def _widths(members: Sequence[MemberFiles], tagger_features: Sequence[str]) -> dict[str, int]:
    """Of each set that some network reads by itself. It is all that identifies imported ones."""
    widths = {}
    for member in members:
        read = read_json(member.model / _DESCRIPTIONS["models"])["widths"]
        if len(member.features) == 1 and "features" in read:
            widths[member.features[0]] = read["features"]
        if member.tagger and len(tagger_features) == 1:
            tagger = read_json(member.tagger / _DESCRIPTIONS["taggers"])
            widths[tagger_features[0]] = tagger["width"]
    return widths


def _copy_features(
    settings: FeatureSettings, width: int | None, bundle: Path, digests: ContentDigests
) -> FeatureSet:
    content = dict(FeatureSet.of(settings, digests))
    for key, fingerprint in content["copied"].items():
        place = f"backbones/{fingerprint}"  # So that sets with one backbone share its copy.
        content["backbone"][key] = _copy_pretrained(content["backbone"][key], bundle, place)
    return FeatureSet(**content | {"width": settings.width or width})


def _copy_consensus(files: ConsensusFiles, bundle: Path) -> BundledConsensus:
    settings = Neighbours.load(files.neighbours).settings
    judge = settings.entailment.classifier if settings.entailment else None
    entailment = nli = classifier = None
    if judge and not (files.entailment if judge == "exact" else files.classifier):
        raise VidcapError(
            f"{files.neighbours} asks for the {judge} entailment classifier. Give it."
        )
    if judge and files.entailment:
        entailment = files.entailment
        if is_local(entailment.model):
            nli = _copy_pretrained(str(snapshot(entailment.model).folder), bundle, "judge/nli")
            entailment = entailment.model_copy(update={"model": nli})
    if judge == "distilled" and files.classifier:
        classifier = _copy_trained(files.classifier, bundle, "judge", "distilled")
    shutil.copyfile(files.neighbours, bundle / "neighbours.safetensors")
    return BundledConsensus(
        settings=settings,
        neighbours="neighbours.safetensors",
        features=tuple(files.features),
        entailment=entailment,
        nli=nli,
        classifier=classifier,
    )


def _copy_trained(folder: Path, bundle: Path, kind: str, name: int | str) -> str:
    """Only what is needed to run it: no history, TensorBoard files or checkpoint."""
    _copy([folder / _DESCRIPTIONS[kind], folder / _WEIGHTS], bundle / kind / str(name))
    return f"{kind}/{name}"


def _copy_pretrained(origin: str, bundle: Path, place: str) -> str:
    path = Path(origin).expanduser()
    if is_url(origin):
        import pooch

        path = download(origin, pooch.os_cache("vidcap") / digest(origin))
    if path.is_dir():
        _copy(model_files(path), bundle / place)
        return place
    _copy([path], bundle / place)
    return f"{place}/{path.name}"


def _copy(files: Iterable[Path], folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for file in files:
        if not file.is_file():
            raise VidcapError(f"{file} does not exist. Check the path, or build it first.")
        shutil.copyfile(file, folder / file.name)
