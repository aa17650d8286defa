"""coco-caption's metrics, and CIDEnt, for many sets of captions at once."""

import logging
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import version
from itertools import groupby
from pathlib import Path

import numpy as np
from pycocoevalcap.bleu.bleu_scorer import cook_refs, cook_test
from pycocoevalcap.rouge.rouge import Rouge

from vidcap import __version__
from vidcap.config.rewards import EntailmentSettings
from vidcap.entailment.cident import Entailment, cident
from vidcap.errors import VidcapError
from vidcap.metrics.cider import CiderD
from vidcap.metrics.java import HOW_TO_GET_JAVA, has_java, java_tokenize, meteor_statistics
from vidcap.metrics.scores import METRICS, Array, Scores
from vidcap.metrics.totals import total
from vidcap.text.tokenize import ptb_tokens

logger = logging.getLogger(__name__)

Pair = tuple[str, str]  # A video's id and a caption.
References = Mapping[str, Sequence[str]]


class Scorer:
    """Scores captions against raw references. CIDEnt is computed when `entailment` is given."""

    def __init__(
        self,
        references: References,
        entailment: EntailmentSettings | None = None,
        device: str = "auto",
        cache: Path | None = None,
        meteor: bool = True,
    ) -> None:
        self._references = {id: theirs for id, theirs in references.items() if theirs}
        self._entailment, self._device, self._cache = entailment, device, cache
        self._java = has_java()
        self._meteor = meteor and self._java
        if meteor and not self._java and self._references:
            logger.warning("METEOR is NA, as it needs Java. Get it with %s.", HOW_TO_GET_JAVA)

    @property
    def signature(self) -> str:
        """All that the scores depend on, besides the captions and the references."""
        judged = "no"
        if nli := self._entailment:
            model = f"{nli.model}@{nli.revision}" if nli.revision else nli.model
            judged = f"{model},beta={nli.beta:g},penalty={nli.penalty:g}"
        return (
            f"vidcap:{__version__}|pycocoevalcap:{version('pycocoevalcap')}"
            f"|tokenizer:ptb-{'java' if self._java else 'python'}"
            f"|meteor:{'1.5' if self._meteor else 'no'}|cident:{judged}"
        )

    def score(self, sets: Sequence[Mapping[str, str]]) -> list[Scores]:
        """Score sets of `{id: caption}`, each distinct caption of a video only once."""
        pairs = sorted({pair for captions in sets for pair in captions.items()})
        if not pairs:
            return [Scores() for _ in sets]
        if unknown := sorted({id for id, _ in pairs} - self._references.keys()):
            raise VidcapError(f'"{unknown[0]}" has no references. Leave its caption out.')
        references, tokenised = self._tokenise(pairs, any(len(each) == 1 for each in sets))
        distinct = sorted(set(tokenised.values()))
        counted = counts_of(distinct, references)
        questions = [text for _, text in distinct], [references[id] for id, _ in distinct]
        with ThreadPoolExecutor(1) as thread:  # Java works while the NLI model loads.
            meteor = thread.submit(meteor_statistics, *questions) if self._meteor else None
            verdicts = self._verdicts([pair for pair in pairs if tokenised[pair][1]])
        if meteor:
            counted["METEOR"] = meteor.result()
        row_of = {pair: row for row, pair in enumerate(distinct)}
        texts = [[tokenised[pair] for pair in sorted(captions.items())] for captions in sets]
        results = []
        for captions, own, cider in zip(sets, texts, _cider(texts, references), strict=True):
            rows = [row_of[pair] for pair in own]
            statistics = {metric: table[rows] for metric, table in counted.items()}
            results.append(self._assemble(sorted(captions.items()), statistics, cider, verdicts))
        return results

    def _tokenise(
        self, pairs: list[Pair], every_video: bool
    ) -> tuple[References, dict[Pair, Pair]]:
        ids = self._references.keys() if every_video else {id for id, _ in pairs}
        needed = {text for id in ids for text in self._references[id]}
        of = tokenise(needed.union(caption for _, caption in pairs), self._java)
        references = {id: [of[text] for text in self._references[id]] for id in sorted(ids)}
        return references, {(id, caption): (id, of[caption]) for id, caption in pairs}

    def _verdicts(self, pairs: list[Pair]) -> dict[Pair, bool]:
        if self._entailment is None or not pairs:
            return {}
        judge = Entailment(self._entailment, self._device, self._cache)
        entailed = judge.entailed(
            [caption for _, caption in pairs],
            [self._references[id] for id, _ in pairs],
            self._entailment.beta,
        )
        judge.save()
        return dict(zip(pairs, entailed.tolist(), strict=True))

    def _assemble(
        self,
        pairs: list[Pair],
        statistics: dict[str, Array],
        cider: Array | None,
        verdicts: Mapping[Pair, bool],
    ) -> Scores:
        if not pairs:
            return Scores()
        entailed = None
        if cider is not None:
            statistics["CIDEr-D"] = cider
        if self._entailment:
            entailed = tuple(verdicts.get(pair, False) for pair in pairs)  # Empty: not entailed.
            if cider is not None:
                statistics["CIDEnt"] = cident(cider, np.vstack(entailed), self._entailment.penalty)
        statistics = {metric: statistics[metric] for metric in METRICS if metric in statistics}
        totals: dict[str, float | None] = dict.fromkeys(METRICS)
        for metric, table in statistics.items():
            totals[metric] = float(total(metric, table.sum(axis=0), len(pairs)))
        ids, captions = zip(*pairs, strict=True)
        return Scores(ids, captions, totals, statistics, entailed)


def tokenise(distinct: set[str], java: bool) -> dict[str, str]:
    texts = sorted(distinct)
    tokens = java_tokenize(texts) if java else [" ".join(ptb_tokens(text)) for text in texts]
    return dict(zip(texts, tokens, strict=True))


def counts_of(pairs: list[Pair], references: References) -> dict[str, Array]:
    """The statistics that need no Java, of tokenised captions."""
    return {"BLEU-4": _bleu(pairs, references), "ROUGE-L": _rouge(pairs, references)}


def _bleu(pairs: list[Pair], references: References) -> Array:
    rows = []
    for id, own in groupby(pairs, key=lambda pair: pair[0]):
        prepared = cook_refs(references[id])
        for _, text in own:
            counts = cook_test(text, prepared, eff="closest")
            rows.append([counts["testlen"], counts["reflen"], *counts["guess"], *counts["correct"]])
    return np.array(rows, float)  # (pairs, 10)


def _rouge(pairs: list[Pair], references: References) -> Array:
    rouge = Rouge()
    # Left to itself, it gives an empty caption full marks against a reference such as "...".
    scores = [rouge.calc_score([text], set(references[id])) if text else 0 for id, text in pairs]
    return np.array(scores, float)[:, None]


def _cider(sets: list[list[Pair]], references: References) -> list[Array | None]:
    """Each set's CIDEr-D (videos, 1), with document frequencies from its own videos.

    On one video those give every n-gram no weight, so they then come from all the references.
    """
    if len(references) == 1:
        logger.warning("CIDEr-D and CIDEnt are NA, as they need references of two videos or more.")
        return [None] * len(sets)
    documents = [tuple(id for id, _ in own) if len(own) > 1 else tuple(references) for own in sets]
    scores: list[Array | None] = [None] * len(sets)
    for ids in set(documents):
        sharing = {at: sets[at] for at, theirs in enumerate(documents) if theirs == ids}
        if pairs := sorted(set().union(*sharing.values())):
            cider = CiderD({id: [text.split() for text in references[id]] for id in ids})
            values = cider.score([id for id, _ in pairs], [text.split() for _, text in pairs])
            of = dict(zip(pairs, values.tolist(), strict=True))
            for at, own in sharing.items():
                scores[at] = np.array([of[pair] for pair in own], float)[:, None]
    return scores
