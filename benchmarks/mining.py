"""Entity mining with HanTa, against HanTa's plain call for each caption."""

import random
import time
from collections.abc import Sequence
from pathlib import Path

from HanTa.HanoverTagger import HanoverTagger

from benchmarks.measure import Row, real_data, require
from vidcap.corpus.read import read_corpus
from vidcap.entities.mining import C5_TAGS, HantaMiner, Sentence, caption_entities

SAMPLE = 2000


def run() -> list[Row]:
    data = real_data()
    if data is None:
        return []
    return [
        _measure("VATEX", [data / "vatex" / "validation_1500.json"]),
        _measure("MSR-VTT", sorted((data / "msrvtt").glob("*.zip"))),
    ]


def _measure(name: str, annotations: list[Path]) -> Row:
    captions = [caption for clip in read_corpus(annotations).clips for caption in clip.captions]
    start = time.perf_counter()
    ours = caption_entities(captions, HantaMiner())
    our_seconds = time.perf_counter() - start

    tagger = HanoverTagger("morphmodel_en.pgz")

    def plain(sentences: Sequence[Sentence]) -> list[list[str]]:
        tagged = map(tagger.tag_sent, sentences)
        return [[lemma for _, lemma, tag in words if tag.startswith(C5_TAGS)] for words in tagged]

    sample = random.Random(0).sample(sorted(ours), SAMPLE)
    start = time.perf_counter()
    theirs = caption_entities(sample, plain)
    their_seconds = time.perf_counter() - start
    require(all(ours[text] == theirs[text] for text in sample), f"{name}'s entities differ")
    return Row(
        f"Entity mining with HanTa, {name}",
        ours=len(captions) / our_seconds,
        baseline=SAMPLE / their_seconds,
        unit="captions/s",
        note=f"{len(captions):,} captions in {our_seconds:.0f} s",
    )
