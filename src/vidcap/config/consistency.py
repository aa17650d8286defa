"""Checks of the names by which one part of a config refers to another."""

from collections.abc import Collection, Mapping

from vidcap.config.captioners import PRETRAINED
from vidcap.config.experiment import Experiment
from vidcap.config.features import TransformersSettings
from vidcap.config.merge import Raw
from vidcap.config.problems import Problems

# The built-in systems of many parts. Those parts would slip into a user's system of the same name.
_RECIPES = ("best", "lstm_consensus", "vlm")


def other_system(reference: str, datasets: Collection[str]) -> tuple[str, str] | None:
    """The dataset and system in a reference such as a `from`, or None if it is not of that form."""
    dataset, _, system = reference.partition("/")
    return (dataset, system) if dataset in datasets and system and "/" not in system else None


def check_names(own: Mapping[str, Raw], built_in: Collection[str], problems: Problems) -> None:
    """A user's entry may adjust a built-in recipe, but not be another system under its name."""
    for name, system in own.items():
        captioner = system.get("captioner")
        named = captioner.get("name") if isinstance(captioner, dict) else None
        origins = [key for key in ("extends", "members", "from", "init_from") if system.get(key)]
        origins += ["captioner"] if named and named not in PRETRAINED else []
        if origins and name in built_in and name.startswith(_RECIPES):
            problems.add(
                f"systems.{name}",
                f"is the name of a built-in system, whose other settings would be mixed into "
                f"yours. Give yours another name. Or, to change the built-in one's `{origins[0]}` "
                "and keep the rest, move this entry to a dataset's `overrides.systems`.",
            )


def check_feature_names(features: Mapping[str, Raw], problems: Problems) -> None:
    """Nor may a user's own feature set take settings from a later built-in one."""
    vlm = features.get("vlm", {})
    backbone = vlm.get("backbone")
    if vlm.get("path") or (isinstance(backbone, dict) and backbone.get("name", "vlm") != "vlm"):
        problems.add(
            "features.vlm",
            "is the name of the built-in feature set that the `vlm` systems read, whose other "
            "settings would be mixed into yours. Give yours another name.",
        )


def check_dataset(
    experiment: Experiment,
    key: str,
    features: Collection[str],
    systems: Collection[str],
    datasets: Collection[str],
    problems: Problems,
) -> None:
    dataset = experiment.dataset
    ablated = [(other_system(row, datasets) or ("", row))[1] for row in dataset.ablation or ()]
    named = {
        "features": ("feature set", dataset.features, features),
        "systems": ("system", dataset.systems, [*systems, *experiment.systems]),
        "ablation": ("system", ablated, [*systems, *experiment.systems]),
        "teacher": ("system", [dataset.teacher] if dataset.teacher else [], systems),
        "overrides.features": ("feature set", dataset.overrides.features, features),
        "overrides.systems": ("system", dataset.overrides.systems, systems),
    }
    for path, (kind, names, known) in named.items():
        for name in names:
            if name not in known:
                problems.unknown(f"{key}.{path}", kind, name, set(known))
    if (teacher := experiment.systems.get(dataset.teacher or "")) and not teacher.describer:
        problems.add(f"{key}.teacher", "should be a system that has a `describer`.")


def check_systems(
    experiment: Experiment,
    features: Collection[str],
    systems: Collection[str],
    datasets: Collection[str],
    problems: Problems,
) -> None:
    for name, system in experiment.systems.items():
        key = f"systems.{name}"
        for feature in system.features:
            if feature not in features and system.features != experiment.dataset.features:
                problems.unknown(f"{key}.features", "feature set", feature, features)
        for feature in system.consensus.features if system.consensus else ():
            if feature not in features:
                problems.unknown(f"{key}.consensus.features", "feature set", feature, features)
        if system.consensus and system.consensus.grounding:
            _check_grounding(experiment, name, problems)
        for path, reference in (("from", system.source), ("init_from", system.init_from)):
            other = other_system(reference or "", datasets)
            if other and other[1].partition("+")[0] not in systems:
                problems.unknown(f"{key}.{path}", "system", other[1], systems)
        for member in system.members:
            if member not in systems and member not in experiment.systems:
                problems.unknown(f"{key}.members", "system", member, systems)
        if system.members:
            _check_members(experiment, name, problems)


def check_origins(experiments: Mapping[str, Experiment], problems: Problems) -> None:
    """No system may come `from`, or start from, itself by way of others."""

    def follow(path: tuple[tuple[str, str], ...]) -> None:
        dataset, name = path[-1]
        experiment = experiments[dataset]
        if path[-1] in path[:-1]:
            cycle = path[path.index(path[-1]) :]
            key = f"systems.{min(cycle)[1]}"
            if key not in problems.found:
                steps = " -> ".join(map("/".join, cycle))
                remedy = "Give it a name of its own, or set it in one dataset's `overrides`."
                problems.add(key, f"comes from itself: {steps}. {remedy}")
        elif system := experiment.systems.get(name):
            if origin := other_system(system.source or system.init_from or "", experiments):
                follow((*path, origin))
            for member in system.members:
                if (dataset, member) not in path or any(each != dataset for each, _ in path):
                    follow((*path, (dataset, member)))  # `_check_members` reports the other case.

    for dataset, experiment in experiments.items():
        for name in experiment.systems:
            follow(((dataset, name),))


def _check_grounding(experiment: Experiment, name: str, problems: Problems) -> None:
    first = experiment.features.get(experiment.systems[name].neighbour_features[0])
    if first and not isinstance(first.backbone, TransformersSettings):
        problems.add(
            f"systems.{name}.consensus.grounding",
            "needs the first of the consensus's `features` to be like `siglip` or `xclip`. "
            "Put such a set first, or set this to 0.",
        )


def _check_members(experiment: Experiment, name: str, problems: Problems) -> None:
    key, texts = f"systems.{name}.members", {}
    paths: list[tuple[str, ...]] = [(name, member) for member in experiment.systems[name].members]
    while paths:
        *above, member = path = paths.pop()
        if member in above:
            problems.add(key, f"makes a cycle: {' -> '.join(path)}.")
        elif system := experiment.systems.get(member):
            paths += [(*path, inner) for inner in system.members]
            if system.trains:
                texts[member] = (system.text, system.init_from)
            elif not system.members:
                problems.add(key, f'"{member}" trains no captioner here, so it can\'t be a member.')
    if experiment.systems[name].consensus is None and len(set(texts.values())) > 1:
        problems.add(
            key,
            f"{' and '.join(sorted(texts))} have different vocabularies, so their steps can't be "
            "averaged. Give them the same `text` and `init_from`, or add `consensus: {}`.",
        )
