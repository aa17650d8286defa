"""Systems that come `from`, or start from, another dataset's system or a bundle."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from vidcap.bundle.folder import Bundle
from vidcap.bundle.manifest import MANIFEST, FeatureSet, features_differ
from vidcap.config.captioners import CAPTIONERS, CaptionerSettings
from vidcap.config.consistency import other_system
from vidcap.config.features import FeatureSettings
from vidcap.config.systems import SystemSettings
from vidcap.errors import VidcapError
from vidcap.project.params import Param
from vidcap.project.plan import Plan
from vidcap.project.systems import feature_sets, members, reads

# They leave the weights' shapes alone. A tower is compared with the other features.
_MAY_DIFFER = ("dropout", "max_length", "prompt", "gradient_checkpointing", "tower")
TheirFeatures = Mapping[str, FeatureSettings | FeatureSet]


@dataclass(frozen=True)
class Borrowed:
    """The bundle that a `from` names."""

    bundle: Param
    inputs: list[str]
    features: dict[str, str]  # Our name for each of its feature sets.
    trusted: bool
    captioners: list[CaptionerSettings]  # None if a job makes it, which then follows their source.


@dataclass(frozen=True)
class Start:
    """The model that an `init_from` names."""

    folder: Param
    inputs: list[str]
    captioner: CaptionerSettings


def borrowed(plan: Plan, name: str) -> Borrowed | None:
    system = plan.system(name)
    if not (reference := system.source):
        return None
    if found := other_system(reference, plan.project.config.datasets):
        other = plan.other(found[0])
        folder = f"{other.folder}/bundles/{found[1]}"
        names = _matched(plan, name, system, feature_sets(other, found[1]))
        return Borrowed(Param(folder, folder), [folder], names, trusted=True, captioners=[])
    bundle = _open(reference, system.trust_code)
    theirs = {each: bundle.manifest.features[each] for each in bundle.manifest.feature_sets}
    names = _matched(plan, name, system, theirs)
    content = plan.project.digests.of(bundle.folder / MANIFEST)  # It lists its files' digests.
    code = [_validated(bundle.captioner(m), reference, system) for m in bundle.manifest.members]
    return Borrowed(Param(bundle.folder, content), [], names, system.trust_code, code)


def start(plan: Plan, name: str, system: SystemSettings, seed: int) -> Start:
    """Each seed starts from the same seed's model, or if there is none from the others in turn."""
    reference = str(system.init_from)
    theirs: TheirFeatures
    if found := other_system(reference, plan.project.config.datasets):
        other, source = plan.other(found[0]), found[1]
        settings, seeds = other.system(source), other.experiment.seeds(source)
        _require(name, reference, settings.trains and not reads(settings, "entities"))
        chosen = seed if seed in seeds else seeds[seed % len(seeds)]
        weights = other.weights_file(other.experiment.model(source).name, chosen)
        folder, inputs = Param(Path(weights).parent, Path(weights).parent), [weights]
        captioner = captioner_of(other, source, settings, chosen)
        theirs = {each: other.feature_set(each) for each in settings.features}
    else:
        bundle = _open(reference, system.trust_code)
        models = bundle.manifest.members
        _require(name, reference, bool(models) and not bundle.manifest.taggers)
        member = next((m for m in models if m.label == str(seed)), models[seed % len(models)])
        path = bundle.folder / member.model
        folder, inputs = Param(path, plan.project.digests.of(path)), []
        captioner = _validated(bundle.captioner(member), reference, system)
        theirs = {each: bundle.manifest.features[each] for each in member.features}
    if tuple(_matched(plan, name, system, theirs).values()) != system.features:
        raise VidcapError(
            f"systems.{name}.features: {reference} reads {', '.join(theirs)}. List just those, "
            "in that order."
        )
    return Start(folder, inputs, _adjusted(captioner, system.captioner, name, reference))


def captioner_of(plan: Plan, name: str, system: SystemSettings, seed: int) -> CaptionerSettings:
    if system.init_from or system.captioner is None:
        return start(plan, name, system, seed).captioner
    return system.captioner


def captioners_of(plan: Plan, system: str) -> list[CaptionerSettings]:
    """As a param, they put their source into the stamp of a job that decodes with them."""
    if source := borrowed(plan, system):
        return source.captioners
    first = dict(reversed(members(plan, system).keys()))
    return [captioner_of(plan, name, plan.system(name), first[name]) for name in sorted(first)]


@cache  # Opening a bundle reads all of it.
def _open(reference: str, trust_code: bool) -> Bundle:
    folder = Path(reference).expanduser()
    if not folder.is_dir():
        raise VidcapError(
            f'"{reference}" is neither a bundle\'s folder nor <dataset>/<system> of this config.'
        )
    return Bundle(folder, trust_code)


def _validated(raw: Mapping[str, object], bundle: str, system: SystemSettings) -> CaptionerSettings:
    if raw["name"] not in CAPTIONERS.entries and not system.trust_code:
        raise VidcapError(f"{bundle} would run {raw['name']}. To allow it, set `trust_code: true`.")
    return CAPTIONERS.validate(raw)


def _require(name: str, reference: str, is_plain_captioner: bool) -> None:
    if not is_plain_captioner:
        raise VidcapError(
            f"systems.{name}.init_from: {reference} is not a captioner that reads only features. "
            "Entities and neighbours belong to their own dataset, so use it with `from` instead."
        )


def _matched(
    plan: Plan, name: str, system: SystemSettings, theirs: TheirFeatures
) -> dict[str, str]:
    matched = {}
    for their_name, wanted in theirs.items():
        differences = {
            ours: features_differ(plan.feature_set(ours), wanted, plan.project.digests)
            for ours in system.features
        }
        nearest = min(differences, key=lambda ours: len(differences[ours]))
        if differences[nearest]:
            raise VidcapError(
                f"systems.{name}: {system.source or system.init_from} was trained on the features "
                f"{their_name}, and this system's {nearest} differ from them in "
                f"{', '.join(differences[nearest])}. Give it `features` with the same settings."
            )
        matched[their_name] = nearest
    return matched


def _adjusted(
    theirs: CaptionerSettings, ours: CaptionerSettings | None, name: str, reference: str
) -> CaptionerSettings:
    """The source's settings, with those that this system states."""
    stated = {key: value for key, value in ours if key in ours.model_fields_set} if ours else {}
    for key, value in stated.items():
        if key not in _MAY_DIFFER and value != getattr(theirs, key, None):
            raise VidcapError(
                f"systems.{name}.captioner.{key} is {value}, but {reference} has "
                f"{getattr(theirs, key, 'none')}. Leave it out: `init_from` decides it."
            )
    return theirs.model_copy(update=stated)
