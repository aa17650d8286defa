"""`vidcap score`: anyone's captions, in the table's metrics."""

import json
import logging
from collections import Counter
from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from vidcap.errors import VidcapError

if TYPE_CHECKING:
    from vidcap.corpus.clips import Corpus

logger = logging.getLogger(__name__)


def score(
    predictions: Annotated[
        Path, typer.Argument(help="COCO results, JSON of id: caption, or id<TAB>caption lines.")
    ],
    references: Annotated[
        list[Path], typer.Argument(help="Annotations in any format: files, folders or archives.")
    ],
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, unrounded.")] = False,
    cident: Annotated[
        bool, typer.Option("--cident", help="Add CIDEnt, which runs an NLI model.")
    ] = False,
    penalty: Annotated[
        float | None,
        typer.Option(help="CIDEnt's penalty: 0.45 unless given. MSVD's table uses 0.75."),
    ] = None,
    format: Annotated[
        str | None, typer.Option(help="The references' format, if it is not to be detected.")
    ] = None,
) -> None:
    """Score captions against references: BLEU-4, METEOR, ROUGE-L and CIDEr-D, x100."""
    from vidcap.config.annotations import FORMATS
    from vidcap.config.registry import allow_local_plugins
    from vidcap.config.rewards import EntailmentSettings
    from vidcap.corpus import clips
    from vidcap.corpus.read import read_corpus
    from vidcap.metrics.coco import Scorer
    from vidcap.metrics.predictions import read_predictions

    entailment = EntailmentSettings() if cident else None
    if penalty is not None:
        if not (cident and 0 <= penalty < float("inf")):
            raise VidcapError("--penalty needs --cident, and a number of 0 or more.")
        entailment = EntailmentSettings(penalty=penalty)
    if format:
        allow_local_plugins()
    try:
        settings = None if format is None else FORMATS.validate(format)
    except ValueError as error:
        raise VidcapError(f"--format: {error}") from error

    corpus = read_corpus(references, settings)
    for warning in corpus.warnings:
        logger.warning(warning)
    captions = read_predictions(predictions, corpus)
    _warn_of_coverage(corpus, captions)
    scorer = Scorer(clips.references(corpus.clips), entailment)
    (scores,) = scorer.score([captions])

    totals = {name: value for name, value in scores.totals.items() if cident or name != "CIDEnt"}
    if as_json:
        typer.echo(json.dumps({"videos": scores.videos, **totals, "signature": scorer.signature}))
        return
    shown = {name: "NA" if value is None else f"{value:.1f}" for name, value in totals.items()}
    for name, text in {"videos": scores.videos, **shown, "signature": scorer.signature}.items():
        typer.echo(f"{name:<10} {text}")


def _warn_of_coverage(corpus: "Corpus", predicted: Collection[str]) -> None:
    sizes = Counter(clip.split for clip in corpus.clips if clip.captions)
    counts = Counter(clip.split for clip in corpus.clips if clip.id in predicted)
    if len(predicted) == sizes.total():
        return
    shares = ", ".join(f"{n} of the {sizes[split]} {split} videos" for split, n in counts.items())
    if len(counts) > 1 or any(count < sizes[split] for split, count in counts.items()):
        logger.warning(
            "The predictions cover %s. Only those are scored, so the scores cannot be compared "
            "with those of a whole split.",
            shares,
        )
