"""One caption for more than a describer can see at once: from parts, each described by itself.

The caption is made of the parts' own words, so it holds nothing that they lack.
"""

import json
import logging
import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING

from vidcap.captioning.cut import Piece
from vidcap.captioning.describer import Describer
from vidcap.captioning.embedding import mean_of
from vidcap.captioning.records import Request
from vidcap.corpus.language import FUNCTION_WORDS, is_english
from vidcap.errors import VidcapError

if TYPE_CHECKING:
    from vidcap.systems.system import Description

PART, SUMMARY_PART = 15, 8  # Seconds, at most. The first is a usual clip's length.
IN_A_SENTENCE, IN_A_PARAGRAPH, QUOTED = 6, 12, 4  # Captions or spoken sentences, at most.
LONGEST_QUOTE = 200  # Characters, after which speech with no full stop is cut at a part's end.
_SAME = 0.5  # The cosine of two texts' weighted words from which one says nothing new.
_NO_NAMES = FUNCTION_WORDS | {"two", "three", "four", "several", "people", "men", "women"}
_SENTENCE_GAP = re.compile(r"(?<=[.!?])\s+|\n|(?<=[。\uff01\uff1f])")
logger = logging.getLogger(__name__)


def in_parts(pieces: Iterable[Piece], describer: Describer, request: Request) -> Iterator[Piece]:
    """Each piece, or if it is too long its parts, which `joined` puts together again."""
    most, longest = (SUMMARY_PART, 0.0) if request.summary else (PART, describer.span)
    for piece in pieces:
        first = piece.start or 0
        length = (piece.end or 0) - first
        if piece.found or length <= longest:
            yield piece
            continue
        count = math.ceil(length / most)
        for number in range(count):
            start, end = (first + length * n / count for n in (number, number + 1))
            clip = replace(piece.clip, start=start, end=end, decoded=None)
            yield Piece(piece.video, clip, start, end, last=number == count - 1, whole=piece)


def joined(pieces: Iterable[Piece], describer: Describer, request: Request) -> Iterator[Piece]:
    parts: list[Piece] = []
    for piece in pieces:
        if not (whole := piece.whole):
            yield piece
            continue
        parts.append(piece)
        if isinstance(piece.found, VidcapError):
            yield replace(whole, found=piece.found, last=True)
        elif piece.last:
            yield _as_one(whole, parts, describer.summarises, request.summary)
        parts = [] if piece.last else parts


def representatives(texts: Sequence[str], most: int) -> list[int]:
    """The numbers of those that best stand for all, the most typical first.

    Each in turn adds the most to how well all are matched by one that is chosen: the greedy
    solution of facility location, on cosines of tf-idf vectors.
    """
    import numpy as np
    from scipy.sparse import csr_array

    repeats = Counter(texts)
    bags = [set(re.findall(r"\w+", text.casefold())) for text in repeats]
    bags = [bag - FUNCTION_WORDS or bag or {""} for bag in bags]
    counts = Counter(word for bag in bags for word in bag)
    columns = {word: column for column, word in enumerate(sorted(counts))}
    cells = []
    for row, bag in enumerate(bags):
        weights = {word: 1 + math.log(len(bags) / counts[word]) for word in sorted(bag)}
        norm = math.hypot(*weights.values())
        cells += [(weight / norm, row, columns[word]) for word, weight in weights.items()]
    values, *places = zip(*cells, strict=True)
    vectors = csr_array((values, tuple(places)))
    cosines = (vectors @ vectors.T).toarray()  # (distinct texts, distinct texts)
    matched, chosen = np.zeros(len(bags)), list[int]()
    while len(chosen) < most and (matched < _SAME).any():
        gains = np.maximum(cosines - matched, 0) @ np.array([*repeats.values()])
        chosen.append(best := int(np.where(matched < _SAME, gains.round(6), -1).argmax()))
        matched = np.maximum(matched, cosines[best])
    return [texts.index([*repeats][each]) for each in chosen]


def _as_one(whole: Piece, parts: Sequence[Piece], summarises: bool, paragraph: bool) -> Piece:
    from vidcap.systems.system import Description

    found = [part.found for part in parts if isinstance(part.found, Description)]
    shown = [number for number, each in enumerate(found) if each.caption] or [0]
    captions = [found[number].caption for number in shown]
    can_join = paragraph or (summarises and not any(map(_is_json, captions)))
    most = IN_A_PARAGRAPH if paragraph else IN_A_SENTENCE if can_join else 1
    chosen = [shown[number] for number in representatives(captions, most)]
    typical, said = parts[chosen[0]], found[chosen[0]]
    kept = {number: found[number].caption for number in sorted(chosen) if found[number].caption}
    if paragraph:
        text = _paragraph(kept, [part.clip.text.get("speech", "") for part in parts])
    else:
        text = _sentence([*kept.values()]) if len(kept) > 1 else said.caption
    note = f"made from the captions of {len(parts)} parts"
    if text != said.caption:
        said = _combined(text, [found[number] for number in sorted(chosen)])
    elif text and not can_join:
        note = (
            f"of the most typical of {len(parts)} parts, {typical.start:.0f} to {typical.end:.0f} s"
        )
        logger.warning("%s: the caption is %s. --style summary covers all.", whole.clip.video, note)

    known = dict(typical.clip.text)
    if "speech" in known:
        known["speech"] = " ".join(filter(None, (part.clip.text["speech"] for part in parts)))
    if "screen_text" in known:
        lines = (line for part in parts for line in part.clip.text["screen_text"].splitlines())
        known["screen_text"] = "\n".join(dict.fromkeys(lines))
    clip = replace(whole.clip, text=known, decoded=None)
    return replace(
        whole,
        clip=clip,
        found=replace(said, note=note, embedding=mean_of(each.embedding for each in found)),
    )


def _combined(text: str, found: "Sequence[Description]") -> "Description":
    """As sure as the least sure of them, as shots that are merged are."""
    from vidcap.systems.system import Description

    confidences = [each.confidence for each in found if each.confidence is not None]
    entities = dict(sorted((pair for each in found for pair in each.entities), key=lambda p: p[1]))
    return Description(
        None,
        None,
        best=[(text, min(each.best[0][1] for each in found))],
        entities=sorted(entities.items(), key=lambda pair: -pair[1]),
        confidence=min(confidences, default=None),
        sentences=[sentence for each in found for sentence in each.sentences],
        doubt=next((each.doubt for each in found if each.doubt), None),
    )


def _sentence(captions: Sequence[str]) -> str:
    """Or, if they are not plain sentences, each as it is."""
    if any(_SENTENCE_GAP.search(each) for each in captions) or not is_english(captions):
        return ("\n\n" if any("\n" in each for each in captions) else " ").join(captions)
    first, *rest = (each.removesuffix(".") for each in captions)
    return _ended(", then ".join([first, *map(_continuing, rest)]))


def _paragraph(captions: dict[int, str], speech: Sequence[str]) -> str:
    """`captions` is by the number of the part. Only the sentences that stand out are quoted."""
    spoken, begun = list[tuple[int, str]](), ""
    for number, words in enumerate(speech):  # A sentence may run on into the next part.
        sentences = _SENTENCE_GAP.split(f"{begun} {words}".strip())
        runs_on = any(speech[number + 1 : number + 2]) and len(sentences[-1]) < LONGEST_QUOTE
        begun = sentences.pop() if runs_on else ""
        spoken += [(number, sentence) for sentence in sentences if sentence.strip()]
    quoted = sorted(representatives([each for _, each in spoken], QUOTED)) if spoken else []
    timeline, links = [], is_english([*captions.values()])
    for place, (number, caption) in enumerate(captions.items()):
        link = "Then" if number - 1 in captions else "Later,"
        sentence = f"{link} {_continuing(caption)}" if place and links else caption
        timeline.append((number, _ended(sentence[:1].upper() + sentence[1:])))
    timeline += [(spoken[n][0], f'Someone says, "{_ended(spoken[n][1])}"') for n in quoted]
    return " ".join(sentence for _, sentence in sorted(timeline, key=lambda each: each[0]))


def _continuing(caption: str) -> str:
    """A capital stays, unless it can't be a name's."""
    word = caption.partition(" ")[0]
    return caption[:1].lower() + caption[1:] if word.lower() in _NO_NAMES else caption


def _ended(sentence: str) -> str:
    return f"{sentence}." if sentence[-1:].isalnum() else sentence


def _is_json(text: str) -> bool:
    with suppress(ValueError):
        return isinstance(json.loads(text.strip("`").removeprefix("json")), dict | list)
    return False
