"""What the rules that caption with a system, or pack it as a bundle, ask."""

from vidcap.config.features import FeatureSettings
from vidcap.config.training import DecodingSettings
from vidcap.errors import VidcapError
from vidcap.project.features import precision_pin
from vidcap.project.jobs import network_threads
from vidcap.project.plan import Plan, Wildcards
from vidcap.project.precision import PrecisionPin
from vidcap.project.systems import feature_sets, members, system_files, towers
from vidcap.project.transfer import borrowed
from vidcap.systems.stored import SystemFiles


def files(plan: Plan, w: Wildcards) -> SystemFiles:
    return system_files(plan, w.system)


def has_networks(plan: Plan, w: Wildcards) -> bool:
    return bool(plan.system(w.system).source or members(plan, w.system))


def threads(plan: Plan, w: Wildcards) -> int:
    return network_threads(plan, w, bool(towers(plan, *plan.trained(w.system).values())))


def features(plan: Plan, w: Wildcards) -> dict[str, str]:
    """A split's features, under the names that the system has for them."""
    if source := borrowed(plan, w.system):
        theirs, ours = source.features.keys(), source.features.values()
        return dict(zip(theirs, plan.feature_files(w.split, ours), strict=True))
    return plan.named_features(w.split, files(plan, w).feature_sets)


def pretrained(plan: Plan, w: Wildcards) -> list[str]:
    """The hub models that the system runs on its features."""
    if not (consensus := files(plan, w).consensus):
        return []
    siglip = plan.backbones(consensus.features[:1] if consensus.siglip else [])
    return siglip + (plan.nli_model() if consensus.entailment else [])


def decoding(plan: Plan, w: Wildcards) -> DecodingSettings | None:
    """A bundle's own settings hold, unless the system states any."""
    system = plan.system(w.system)
    return None if system.source and not system.decoding.model_fields_set else system.decoding


def predictions(plan: Plan, w: Wildcards) -> dict[str, str]:
    if given := plan.given(w.system, w.split):
        return given
    raise VidcapError(
        f"systems.{w.system}.predictions has no {w.split} clips of {plan.name}. Add a file "
        "that has."
    )


def grounding(plan: Plan, w: Wildcards) -> dict[str, FeatureSettings]:
    """In a bundle's confidence. One on imported features is given no frames."""
    reads_videos = any(each.backbone for each in feature_sets(plan, w.system).values())
    is_used = plan.dataset.grounding.in_confidence and reads_videos and calibration(plan, w)
    return plan.grounding(is_used)


def calibration(plan: Plan, w: Wildcards) -> list[str]:
    """It is fitted to the verdicts of the entailment model, which reads only English."""
    by_people = "val" not in plan.catalog.taught.values()  # A teacher's captions are not the truth.
    is_possible = plan.splits("val") and plan.catalog.is_english and by_people
    return [f"{plan.folder}/calibrations/{w.system}.calibration.json"] if is_possible else []


def calibration_features(plan: Plan, w: Wildcards) -> dict[str, str]:
    return plan.named_features("val", feature_sets(plan, w.system) | grounding(plan, w))


def precision_pins(plan: Plan, w: Wildcards) -> dict[str, PrecisionPin | None]:
    return {name: precision_pin(plan, name) for name in calibration_features(plan, w)}


def bundled_models(plan: Plan, w: Wildcards) -> list[str]:
    if plan.system(w.system).predictions:
        raise VidcapError(f"{w.system} is only a file of captions, so it has no bundle.")
    if word := plan.system(w.system).describer:
        raise VidcapError(f"{w.system} is untuned, and needs no bundle: `vidcap caption {word}`.")
    if source := plan.system(w.system).source:
        raise VidcapError(f"{w.system} trains nothing here. Use the bundle of {source}.")
    return plan.backbones(feature_sets(plan, w.system) | grounding(plan, w)) + pretrained(plan, w)
