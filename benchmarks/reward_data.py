"""References, and captions like a captioner's samples, for the benchmarks of rewards."""

import json
import random
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise

from benchmarks.measure import real_data
from vidcap.text.tokenize import ptb_tokens

LONGEST = 16
OWN_SHARE = 0.7  # How often a sample's next word comes from its own video's captions.
Successors = Mapping[str, list[str]]


def training_references() -> tuple[dict[str, list[str]], str]:
    """Twenty normalised captions for each of 600 videos, and where they came from."""
    folder = real_data()
    if folder is None:
        return _generated(), "generated captions"
    content = json.loads((folder / "msrvtt800" / "videodatainfo.json").read_bytes())
    videos = [video["video_id"] for video in content["videos"] if video["split"] == "train"]
    references: dict[str, list[str]] = {id: [] for id in videos}
    for row in content["sentences"]:
        if row["video_id"] in references:
            references[row["video_id"]].append(" ".join(ptb_tokens(row["caption"])))
    return references, "msrvtt800 captions"


def samples(references: Mapping[str, Sequence[str]], ids: Sequence[str], seed: int) -> list[str]:
    """One caption for each id, from a bigram model that leans towards that video's references."""
    rng = random.Random(seed)
    general = successors(caption for captions in references.values() for caption in captions)
    captions = []
    for id in ids:
        own, words = successors(references[id]), [""]
        while len(words) <= LONGEST:
            model = own if words[-1] in own and rng.random() < OWN_SHARE else general
            if not (word := rng.choice(model[words[-1]])):
                break
            words.append(word)
        captions.append(" ".join(words[1:]))
    return captions


def successors(captions: Iterable[str]) -> Successors:
    following = defaultdict(list)
    for caption in captions:
        for word, successor in pairwise(["", *caption.split(), ""]):
            following[word].append(successor)
    return following


def _generated() -> dict[str, list[str]]:
    parts = [
        "a man,a woman,a young boy,a girl,an old man,a dog,a chef,a cartoon character",
        "is holding,is throwing,is washing,looks at,is painting,talks about,picks up",
        "a ball,a red car,a guitar,some vegetables,a phone,a wooden box,a large fish",
        "in a kitchen,on a stage,on the beach,in a park,at night,in front of a crowd",
    ]
    rng, choices = random.Random(0), [part.split(",") for part in parts]
    references = {}
    for video in range(600):
        scene = [rng.sample(options, 3) for options in choices]
        references[f"video{video}"] = [
            " ".join(map(rng.choice, scene[: rng.randint(3, 4)])) for _ in range(20)
        ]
    return references
