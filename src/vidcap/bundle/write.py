"""The stage that gathers a system into a folder that works anywhere."""

import json
import shutil
from collections.abc import Iterable, Mapping
from pathlib import Path

from vidcap.bundle.manifest import (
    CARD,
    BundledConsensus,
    FeatureSet,
    Manifest,
    model_files,
    sets_read,
)
from vidcap.bundle.owned import carry_over
from vidcap.bundle.usage import plain_usage
from vidcap.config.features import FeatureSettings, Precision
from vidcap.errors import VidcapError
from vidcap.files.atomic import atomic_path
from vidcap.files.digests import ContentDigests, digest, file_digest
from vidcap.files.download import download, is_url
from vidcap.files.formats import read_json
from vidcap.files.hub import is_local, snapshot
from vidcap.systems.confidence import Calibration
from vidcap.systems.neighbours import Neighbours
from vidcap.systems.stored import ConsensusFiles, MemberFiles, SystemFiles

# Named here, because the modules that write them import torch.
_WEIGHTS, _ADAPTER = "weights.safetensors", "adapter"
_DESCRIPTIONS = {"models": "model.json", "taggers": "tagger.json", "judge": "classifier.json"}


def write_bundle(
    system: SystemFiles,
    features: Mapping[str, FeatureSettings],
    card: str,
    output: Path,
    confidence: Calibration | None = None,
    unedited_card: str | None = None,
    trained_in: Mapping[str, Precision | None] | None = None,
) -> None:
    """`features` may hold more sets than the system reads. `card` is Markdown.

    What the owner has edited or added in `output` is kept: see `carry_over`.
    """
    if output.is_file():
        raise VidcapError(f"{output} exists and is not a bundle. Move it, or name another folder.")
    if unknown := set(sets_read(system, confidence)) - features.keys():
        raise VidcapError(f'{output}: the features "{min(unknown)}" have no settings. Give them.')

    with atomic_path(output) as bundle:
        bundle.mkdir()
        taggers = {
            folder: _copy_trained(folder, bundle, "taggers", number)
            for number, folder in enumerate(system.taggers)
        }
        members = [
            MemberFiles(
                label=member.label,
                model=_copy_trained(member.model, bundle, "models", number),
                features=member.features,
                tagger=member.tagger and taggers[member.tagger],
            )
            for number, member in enumerate(system.members)
        ]
        widths, digests = _widths(system), ContentDigests()
        sets = {
            name: _copy_features(features[name], widths.get(name), bundle, digests)
            for name in sets_read(system, confidence)
        }
        for name in sets.keys() & (precisions := trained_in or {}):
            sets[name] = sets[name].model_copy(update={"trained_in": precisions[name]})
        for member in members:
            if (bundle / member.model / _ADAPTER).is_dir() and sets[member.features[0]].copied:
                _rename_base(bundle / member.model, sets[member.features[0]])
        consensus = system.consensus and _copy_consensus(system.consensus, bundle)
        files = sorted(file for file in bundle.rglob("*") if file.is_file())
        Manifest(
            members=tuple(members),
            features=sets,
            tagger_features=system.tagger_features if taggers else (),
            decoding=system.decoding,
            consensus=consensus,
            confidence=confidence,
            files={file.relative_to(bundle).as_posix(): file_digest(file) for file in files},
        ).save(bundle)
        carry_over(output, bundle, card + plain_usage(bundle), unedited_card)


def _widths(system: SystemFiles) -> dict[str, int]:
    """Of each set that some network reads by itself. It is all that identifies imported ones."""
    widths, tagger_features = {}, system.tagger_features
    for member in system.members:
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
        neighbours=Path("neighbours.safetensors"),
        features=files.features,
        entailment=entailment,
        nli=nli,
        classifier=classifier,
    )


def _copy_trained(folder: Path, bundle: Path, kind: str, name: int | str) -> Path:
    """Only what is needed to run it: no history, TensorBoard files or checkpoint."""
    _copy([folder / _DESCRIPTIONS[kind], folder / _WEIGHTS], bundle / kind / str(name))
    if (folder / _ADAPTER).is_dir():
        _copy(model_files(folder / _ADAPTER), bundle / kind / str(name) / _ADAPTER)
    return Path(kind, str(name))


def _rename_base(model: Path, tower: FeatureSet) -> None:
    """A base model that came from a folder is now the bundle's copy of it."""
    paths = model / _DESCRIPTIONS["models"], model / _ADAPTER / "adapter_config.json"
    (description, adapter), place = map(read_json, paths), (tower.backbone or {})["model"]
    origin, usage = description["captioner"]["tower"]["model"], model / _ADAPTER / CARD
    description["captioner"]["tower"]["model"] = adapter["base_model_name_or_path"] = place
    for path, content in zip(paths, (description, adapter), strict=True):
        path.write_text(json.dumps(content), "utf-8")
    if usage.exists():  # An adapter that 0.1.0 trained has one.
        usage.write_text(usage.read_text("utf-8").replace(repr(origin), repr(place), 1), "utf-8")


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
