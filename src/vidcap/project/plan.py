"""One dataset's settings and data together, and the paths that several stages share."""

import gc
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cache, cached_property
from pathlib import Path
from typing import Any, TypeVar

from vidcap.config.base import suggestion
from vidcap.config.experiment import Model
from vidcap.config.features import BackboneSettings, FeatureSettings
from vidcap.config.systems import SystemSettings
from vidcap.config.text import TextSettings
from vidcap.corpus.clips import Split
from vidcap.corpus.predictions import read_predictions
from vidcap.errors import VidcapError
from vidcap.features.pretrained import hub_model
from vidcap.files.download import is_url
from vidcap.files.hub import is_local
from vidcap.project.catalog import Catalog
from vidcap.project.fetch import local_path
from vidcap.project.project import Project
from vidcap.project.shards import register_user

T = TypeVar("T")
Wildcards = Any  # Snakemake's object, with an attribute for each wildcard.


class Plan:
    def __init__(self, name: str, project: Project, catalog: Catalog) -> None:
        self.name, self.project, self.catalog = name, project, catalog
        self.folder = f"results/{name}"
        config = project.config if catalog.is_english else project.config_for_other_languages
        self.experiment = config.experiment(catalog.name, catalog.size)
        self.dataset = self.experiment.dataset

    @property
    def whole(self) -> "Plan":
        """The dataset that this is a fold of, or itself."""
        return self.other(self.catalog.name)

    def other(self, name: str) -> "Plan":
        return plan_of(self.project, name)

    @property
    def is_small(self) -> bool:
        return self.dataset.size == "auto" and self.catalog.size.is_small

    @cached_property
    def rows(self) -> list[str]:
        return self.experiment.rows(self.dataset.systems)

    def rows_of(self, split: str, among: Iterable[str] | None = None) -> list[str]:
        """The rows that caption a split. A file of predictions seldom covers every one."""
        rows = self.rows if among is None else among
        return [row for row in rows if not self.system(row).predictions or self.given(row, split)]

    def given(self, system: str, split: str) -> dict[str, str]:
        """The captions of a split in a system's `predictions`."""
        captions = _predictions(self.whole, system)
        clips = (clip for clip in self.catalog.corpus.clips if clip.split == split)
        return {clip.id: captions[clip.id] for clip in clips if clip.id in captions}

    def splits(self, *among: Split, captioned: bool = True) -> list[Split]:
        """Those of the splits that have clips, with captions unless `captioned` is false."""
        present = self.catalog.has_captions
        return [split for split in among if split in present and (present[split] or not captioned)]

    def require_training_data(self) -> None:
        for split in {"train", "val"}.difference(self.splits("train", "val")):
            raise VidcapError(
                f"The dataset {self.name} has no captioned {split} clips, so nothing can be "
                f"trained on it. Mark some as {split} in a `split` column, or list only systems "
                "that come `from` another dataset."
            )

    def system(self, name: str) -> SystemSettings:
        return self._named("system", name, self.experiment.systems)

    def trained(self, *systems: str) -> dict[str, SystemSettings]:
        """The systems whose models these decode with."""
        names = (name for each in systems for name in self.experiment.trained_members(each))
        return {name: self.system(name) for name in names}

    def model(self, name: str) -> Model:
        models = self.experiment.models
        if name not in models and name in self.experiment.systems and self.system(name).trains:
            shared = f"{self.folder}/models/{self.experiment.model(name).name}"
            raise VidcapError(f"The system {name} shares its weights. They are in {shared}.")
        return self._named("model", name, models)

    def feature_set(self, name: str) -> FeatureSettings:
        settings = self._named("feature set", name, self.experiment.features)
        weights = getattr(settings.backbone, "weights", None)
        if settings.backbone and weights and is_url(weights):
            file = local_path(weights, self.catalog.name, self.project.may_download)
            backbone = settings.backbone.model_copy(update={"weights": str(file)})
            return settings.model_copy(update={"backbone": backbone})
        return settings

    def text(self, name: str) -> TextSettings:
        texts = {text_name(system.text): system.text for system in self.experiment.systems.values()}
        return self._named("vocabulary", name, texts)

    def clips_file(self, split: str) -> str:
        return f"{self.folder}/corpus/{split}.json"

    def feature_files(self, split: str, names: Iterable[str] | None = None) -> list[str]:
        """A split's features: the named sets, or else the dataset's own."""
        chosen = self.dataset.features if names is None else names
        return [f"{self.folder}/features/{name}/{split}.h5" for name in chosen]

    def named_features(self, split: str, names: Iterable[str]) -> dict[str, str]:
        return {name: self.feature_files(split, [name])[0] for name in names}

    def vocabulary_file(self, text: TextSettings) -> str:
        return f"{self.folder}/vocabularies/{text_name(text)}.json"

    def weights_file(self, model: str, seed: int | str) -> str:
        return f"{self.folder}/models/{model}/seed{seed}/weights.safetensors"

    def entity_scores_file(self, seed: int | str, split: str) -> str:
        return f"{self.folder}/taggers/seed{seed}/scores/{split}.h5"

    def captions_file(self, system: str, split: str, part: str = "") -> str:
        return f"{self.folder}/captions/{system}/{split}{part}.json"

    def grounding(self, is_used: object) -> dict[str, FeatureSettings]:
        """The feature set that grounding reads, or none."""
        name = self.dataset.grounding.features
        return {name: self.feature_set(name)} if is_used else {}

    def backbones(self, feature_sets: Iterable[str]) -> list[str]:
        """The pins of the hub models that extract these sets."""
        return pins(filter(None, (self.feature_set(name).backbone for name in feature_sets)))

    def nli_model(self) -> list[str]:
        nli = self.dataset.entailment
        return [] if is_local(nli.model) else [_pin_file(nli.model, nli.revision)]

    def claim_models(self, is_used: object) -> list[str]:
        judge = self.dataset.claims
        models = (judge, judge.embeddings) if is_used and judge.served is None else ()
        return [_pin_file(each.model, each.revision) for each in models if not is_local(each.model)]

    def stanza_models(self) -> list[str]:
        mining = self.dataset.entities
        return ["resources/stanza"] if mining.miner == "stanza" and not mining.stanza_folder else []

    def _named(self, kind: str, name: str, entries: Mapping[str, T]) -> T:
        if name not in entries:
            raise VidcapError(f'{self.name} has no {kind} "{name}". {suggestion(name, entries)}')
        return entries[name]


@cache
def plan_of(project: Project, name: str) -> Plan:
    """The plan of a dataset, or of one of its folds, named `<dataset>/fold<N>`."""
    dataset, _, fold = name.partition("/fold")
    catalog = _catalog(project, dataset)
    return Plan(name, project, (catalog.fold(int(fold)) if fold else catalog).thinned())


@cache
def _catalog(project: Project, dataset: str) -> Catalog:
    gc.disable()  # A corpus is millions of objects without cycles: it would search them in vain.
    try:
        catalog = Catalog.read(dataset, project).for_teacher()
    finally:
        gc.freeze()
        gc.enable()
    if project.may_download:  # No dry run, so it will use the cache.
        register_user(project.cache)
    return catalog


@cache
def _predictions(plan: Plan, name: str) -> dict[str, str]:
    system, corpus = plan.system(name), plan.catalog.corpus
    corpus = replace(corpus, clips=(*corpus.clips, *plan.catalog.missing))
    ids, captions = Path(system.ids).expanduser() if system.ids else None, dict[str, str]()
    for file in system.predictions:
        path = local_path(file, plan.name, plan.project.may_download)
        found = read_predictions(path, corpus, system.columns, ids, unlabelled=True)
        if twice := found.keys() & captions.keys():
            raise VidcapError(
                f"systems.{name}.predictions: {file} and an earlier file both caption "
                f'"{min(twice)}". Give each model a system of its own.'
            )
        captions |= found
    if all(clip.split == "train" for clip in corpus.clips if clip.id in captions):
        raise VidcapError(
            f"systems.{name}.predictions has only training clips of {plan.name}, and no table "
            f"scores those. Check the splits with `vidcap inspect`."
        )
    return captions


def pins(backbones: Iterable[BackboneSettings]) -> list[str]:
    models = [(hub_model(each), getattr(each, "revision", None)) for each in backbones]
    return [_pin_file(repository, revision) for repository, revision in models if repository]


def _pin_file(repository: str, revision: str | None) -> str:
    """The file that says a hub model has been downloaded, and at which commit."""
    return f"results/pretrained/{repository}/{revision or 'main'}.json"


def text_name(text: TextSettings) -> str:
    bpe = f"-bpe{text.bpe_merges}" if text.bpe_merges else ""
    return f"{text.tokenizer}-min{text.min_count}{bpe}"
