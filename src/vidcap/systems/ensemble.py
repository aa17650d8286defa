"""Trained models whose probabilities are averaged at every step. One model is an ensemble too."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from weakref import WeakKeyDictionary

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from vidcap.config.training import DecodingSettings
from vidcap.decoding.beam import Scored, beam_search
from vidcap.decoding.decoder import Mixture
from vidcap.decoding.sampling import sample
from vidcap.entities.tagger import Tagger
from vidcap.errors import VidcapError
from vidcap.loop.devices import flushed_denormals
from vidcap.loop.masked import pad
from vidcap.models.memory import Memory
from vidcap.models.model import Model
from vidcap.systems.system import (
    AGREEING_SAMPLES,
    SEED,
    Attention,
    ClipFeatures,
    Description,
    Signals,
    support,
)
from vidcap.text.words import code_points


@dataclass(frozen=True)
class Member:
    """A model, and where its inputs come from."""

    label: str
    model: Model
    features: Sequence[str] = ()  # The sets that it reads.
    tagger: Tagger | None = None  # If it reads entities.
    tagger_features: Sequence[str] = ()

    def __post_init__(self) -> None:
        if "features" in self.model.widths and not self.features:
            raise VidcapError(f"The model {self.label} reads features. Name their sets.")
        if self.model.entities not in ((), self.tagger and self.tagger.entities):
            raise VidcapError(f"The model {self.label} reads entities. Give it its own tagger.")

    @torch.no_grad()
    def encode(self, batch: Sequence[ClipFeatures]) -> Memory:
        inputs = {}
        if width := self.model.widths.get("features"):
            joined = [clip.joined(self.features, width) for clip in batch]
            inputs["features"] = pad([rows for rows, _ in joined])
            if self.model.settings.reads_times:
                inputs["times"] = pad([times.astype("f4") for _, times in joined])
        if self.model.entities:
            inputs["entities"] = pad(list(self.tag(batch)[:, None]))
        if self.model.hears and any(clip.speech for clip in batch):
            inputs["speech"] = pad([np.array(code_points(clip.speech), "i4") for clip in batch])
        return self.model.encode({key: rows.to(self.model.device) for key, rows in inputs.items()})

    def tag(self, batch: Sequence[ClipFeatures]) -> NDArray[np.float32]:
        assert self.tagger
        rows = pad([clip.joined(self.tagger_features, self.tagger.width)[0] for clip in batch])
        return np.asarray(self.tagger(rows.to(self.model.device)).cpu())  # (clips, entities)


class Ensemble:
    def __init__(self, members: Sequence[Member]) -> None:
        if not members:
            raise VidcapError("An ensemble needs at least one model. Give the system a seed.")
        self.members, self.labels = tuple(members), [member.label for member in members]
        self.tokenizer, self.device = members[0].model.tokenizer, members[0].model.device
        # A batch's beams, samples and confidence all grow from one reading of it.
        self._batch, self._memories = list[ClipFeatures](), list[Memory]()
        self._drawn = WeakKeyDictionary[ClipFeatures, list[str]]()
        for member in members:
            if member.model.tokenizer != self.tokenizer:
                raise VidcapError(
                    f"{member.label} and {self.labels[0]} have different vocabularies, so their "
                    "probabilities cannot be averaged. Train them with the same text settings and "
                    "captions, or combine them by consensus."
                )

    @torch.no_grad()
    def describe(
        self, batch: Sequence[ClipFeatures], decoding: DecodingSettings, detailed: bool = False
    ) -> list[Description]:
        with flushed_denormals():
            memories = self.encode(batch)
            ranked = beam_search(self._decoder(memories), decoding).ranked(self.tokenizer)
            best, alone, looks = [each[0] for each in ranked], {}, []
            for member, memory in zip(self.members, memories, strict=True) if detailed else ():
                model = member.model
                alone[member.label] = model.search(memory, decoding) if memories[1:] else ranked
                if (weights := model.attention(memory, best)) is not None:
                    looks.append((member, weights.cpu()))
        entities = predicted_entities(self.members, batch)
        return [
            Description(
                None,
                None,
                [(each.caption, each.score) for each in ranked[row]],
                entities[row],
                by_member={label: found[row][0].caption for label, found in alone.items()},
                attention=self._attention(clip, best[row], [(m, w[row]) for m, w in looks]),
            )
            for row, clip in enumerate(batch)
        ]

    def signals(self, batch: Sequence[ClipFeatures], captions: Sequence[Sequence[str]]) -> Signals:
        drawn = self.draw(batch, AGREEING_SAMPLES)
        fluency = self.fluency(self.encode(batch), captions)
        return {"probability": fluency, **support("samples", captions, drawn)}

    def encode(self, batch: Sequence[ClipFeatures]) -> list[Memory]:
        if [*batch] != self._batch:
            self._batch, self._memories = [], []  # Or two batches' would be held at once.
            self._memories, self._batch = [each.encode(batch) for each in self.members], [*batch]
        return self._memories

    def draw(self, batch: Sequence[ClipFeatures], count: int) -> list[list[str]]:
        """Samples, with the same random numbers for every clip. Those drawn before will do."""
        if new := [clip for clip in batch if len(self._drawn.get(clip, ())) < count]:
            found = self.sample(self.encode(new), count, self.generator(SEED), alike=True)
            self._drawn.update(zip(new, found, strict=True))
        return [self._drawn[clip][:count] for clip in batch]

    def generator(self, seed: int) -> torch.Generator:
        return torch.Generator(self.device).manual_seed(seed)

    @torch.no_grad()
    def sample(
        self,
        memories: Sequence[Memory],
        count: int,
        generator: torch.Generator,
        alike: bool = False,
    ) -> list[list[str]]:
        rollout = sample(
            self._decoder(memories, count), generator, alike=alike, cuts_ramblers=alike
        )
        return [[each.caption for each in video] for video in rollout.samples(self.tokenizer)]

    @torch.no_grad()
    def fluency(
        self, memories: Sequence[Memory], captions: Sequence[Sequence[str]]
    ) -> NDArray[np.float64]:
        """The log-probability per token, the end included, of each video's captions in turn."""
        found = [
            member.model.log_probs(memory, captions)
            for member, memory in zip(self.members, memories, strict=True)
        ]
        mean = torch.stack([each.values for each in found]).logsumexp(dim=0) - np.log(len(found))
        mask = found[0].mask  # (captions, steps)
        unknown = np.array([self.tokenizer.unknown_cost(each) for own in captions for each in own])
        totals = (mean * mask).sum(dim=1).cpu().numpy() - unknown
        return np.asarray(totals / mask.sum(dim=1).cpu().numpy())

    def _decoder(self, memories: Sequence[Memory], slots: int = 1) -> Mixture:
        pairs = zip(self.members, memories, strict=True)
        return Mixture([member.model.decoder(memory, slots) for member, memory in pairs])

    def _attention(
        self, clip: ClipFeatures, caption: Scored, looks: Sequence[tuple[Member, Tensor]]
    ) -> Attention | None:
        """The mean over the members whose rows lie at the same times as the first's."""
        if not looks:
            return None
        clocks = [clip.joined(m.features, m.model.widths["features"])[1] for m, _ in looks]
        alike = [
            weights[: len(caption.tokens), : len(clock)]
            for clock, (_, weights) in zip(clocks, looks, strict=True)
            if np.array_equal(clock, clocks[0])
        ]
        mean = torch.stack(alike).mean(dim=0).double().round(decimals=3)
        tokens = self.tokenizer.pieces(caption.tokens)
        return Attention(tokens, mean.tolist(), clocks[0].round(3).tolist())


def ensembles(members: Sequence[Member]) -> list[Ensemble]:
    """The members, grouped so that those which can step together do."""
    groups = defaultdict(list)
    for member in members:
        groups[member.model.tokenizer].append(member)
    return [Ensemble(group) for group in groups.values()]


def predicted_entities(
    members: Sequence[Member], batch: Sequence[ClipFeatures]
) -> list[list[tuple[str, float]]]:
    """For each clip, those whose mean score, over the taggers that know them, is high enough."""
    margins, scores = defaultdict(list), defaultdict(list)
    for tagger, member in {each.tagger: each for each in members if each.tagger}.items():
        for entity, column in zip(tagger.entities, member.tag(batch).T.astype(float), strict=True):
            scores[entity].append(column)
            margins[entity].append(column - tagger.settings.threshold)
    found: list[list[tuple[str, float]]] = [[] for _ in batch]
    for entity, columns in scores.items():
        for row in np.flatnonzero(np.mean(margins[entity], axis=0) >= 0):
            found[row].append((entity, float(np.mean(columns, axis=0)[row])))
    return [sorted(each, key=lambda pair: -pair[1]) for each in found]
