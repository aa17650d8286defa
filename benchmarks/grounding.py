"""How often grounding prefers a reference to the same caption with one noun swapped for another.

Run it in a project, as `python -m benchmarks.grounding CLIPS.json FEATURES.h5`, on a split's
corpus file and its `siglip` features. With FEATURES.h5 alone, it makes those clips the
average video that grounding is centred on.
"""

import json
import random
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
from HanTa.HanoverTagger import HanoverTagger

from vidcap.config.features import FeatureSettings, TransformersSettings
from vidcap.corpus.clips import load_clips, references
from vidcap.features.file import FeatureFile
from vidcap.metrics.grounding import AVERAGE_VIDEOS, Grounding, SplitGrounding, pooled
from vidcap.text.tokenize import ptb_tokens

MODEL = TransformersSettings(name="transformers", model="google/siglip-base-patch16-224")
PAIRS_PER_CLIP = 3


def swaps(clips: Mapping[str, Sequence[str]]) -> Iterator[tuple[str, str, str]]:
    """Ids with a true and a false caption. The old noun is one that two references have; the new
    one is another clip's, with the same tag, and none of this clip's references has it."""
    tagger, rng = HanoverTagger("morphmodel_en.pgz"), random.Random(0)
    sentences = {id: [ptb_tokens(text) for text in texts] for id, texts in clips.items()}
    nouns: dict[str, list[tuple[list[str], int, str]]] = {id: [] for id in clips}
    for id, own in sentences.items():
        for words in rng.sample(own, min(len(own), 2 * PAIRS_PER_CLIP)):
            for at, tag in enumerate(tagger.tag_sent(words, taglevel=0)):
                if tag.startswith("NN") and sum(words[at] in each for each in own) >= 2:
                    nouns[id].append((words, at, tag))
    others = sorted({(words[at], tag) for own in nouns.values() for words, at, tag in own})
    for id, found in nouns.items():
        said = {word for words in sentences[id] for word in words}
        for words, at, tag in rng.sample(found, min(len(found), PAIRS_PER_CLIP)):
            if unsaid := [word for word, its in others if its == tag and word not in said]:
                false = [*words[:at], rng.choice(unsaid), *words[at + 1 :]]
                yield id, " ".join(words), " ".join(false)


def store_average(features: Path) -> None:
    file, model = FeatureFile(features), Grounding(FeatureSettings(backbone=MODEL), "cpu").model
    average = np.mean([pooled(file.read(id)) for id in file.ids], axis=0)
    AVERAGE_VIDEOS.write_text(json.dumps({model: average.round(3).tolist()}) + "\n")


def compare(clips: Path, features: Path) -> None:
    ids, true, false = zip(*swaps(references(load_clips(clips))), strict=True)
    grounding = SplitGrounding(FeatureSettings(backbone=MODEL), [features], "auto")
    won = grounding(ids, true) > grounding(ids, false)
    by_clip = [won[np.array(ids) == id].mean() for id in dict.fromkeys(ids)]
    error = np.std(by_clip, ddof=1) / len(by_clip) ** 0.5
    print(f"{won.mean():.1%} of {len(won)} pairs from {len(by_clip)} clips, SE {error:.1%}")


if __name__ == "__main__":
    paths = [Path(each) for each in sys.argv[1:]]
    compare(*paths) if paths[1:] else store_average(*paths)
