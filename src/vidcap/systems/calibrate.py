"""The stage that fits a system's confidence on the validation split."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from vidcap.config.features import FeatureSettings
from vidcap.config.rewards import EntailmentSettings
from vidcap.corpus.clips import load_clips
from vidcap.entailment.cident import Entailment
from vidcap.errors import VidcapError
from vidcap.systems.confidence import Calibration, Evidence
from vidcap.systems.split import load_details, split_batches
from vidcap.systems.stored import SystemFiles, open_system
from vidcap.systems.system import AGREEING_SAMPLES

CALIBRATING_CAPTIONS = 400  # A smaller split makes up the number with its next best captions.


def calibrate(
    files: SystemFiles,
    grounding: Mapping[str, FeatureSettings],  # One set, or none.
    features: Mapping[str, Path],
    clips: Path,
    details: Path,  # What `caption_split` found for these clips.
    nli: EntailmentSettings,
    device: str = "auto",
    verdicts: Path | None = None,
) -> Calibration:
    """Fit the confidence to whether the references entail the system's captions."""
    references = {clip.id: clip.captions for clip in load_clips(clips) if clip.captions}
    ranked = {id: each.ranked for id, each in load_details(details).items() if id in references}
    chosen = set(list(ranked)[:: len(ranked) // CALIBRATING_CAPTIONS or 1])
    depth = CALIBRATING_CAPTIONS // max(len(chosen), 1) or 1
    names = list(dict.fromkeys([*files.feature_sets, *grounding]))
    found, cases = [], []
    with open_system(files, device, verdicts) as system:
        evidence = Evidence(system, grounding, device)
        for ids, batch in split_batches(names, features, 2 * AGREEING_SAMPLES):
            if kept := {id: clip for id, clip in zip(ids, batch, strict=True) if id in chosen}:
                captions = [[caption for caption, _ in ranked[id][:depth]] for id in kept]
                found.append(evidence.signals(list(kept.values()), captions))
                cases += [
                    (id, text) for id, own in zip(kept, captions, strict=True) for text in own
                ]
    if not cases:
        raise VidcapError(f"No clip of {clips} has features and references. See the data report.")
    owners, texts = zip(*cases, strict=True)
    judge = Entailment(nli, device, verdicts)
    entailed = judge.entailed(texts, [references[id] for id in owners], nli.beta)
    judge.save()
    return Calibration.fit(
        {name: np.concatenate([each[name] for each in found]) for name in found[0]},
        entailed.tolist(),
        f"{len(texts)} captions of {len(set(owners))} validation clips, {entailed.mean():.0%} of "
        "which a reference entails",
        next(iter(grounding), None),
    )
