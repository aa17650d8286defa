"""`vidcap score`: anyone's captions, in the table's metrics."""

import json
import logging
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from vidcap import __version__
from vidcap.cli.annotations import (
    BadRowsOption,
    ColumnsOption,
    FormatOption,
    parse_columns,
    read_annotations,
)
from vidcap.errors import VidcapError

if TYPE_CHECKING:
    from vidcap.corpus.clips import Corpus
    from vidcap.metrics.scores import Scores

logger = logging.getLogger(__name__)


def score(
    predictions: Annotated[
        Path, typer.Argument(help="COCO results, JSON of id: caption, a table, or a tool's log.")
    ],
    references: Annotated[
        list[Path] | None,
        typer.Argument(help="Annotations in any format: files, folders or archives."),
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, unrounded.")] = False,
    cident: Annotated[
        bool, typer.Option("--cident", help="Add CIDEnt, which runs an NLI model.")
    ] = False,
    penalty: Annotated[
        float | None,
        typer.Option(help="CIDEnt's penalty: 0.45 unless given. MSVD's table uses 0.75."),
    ] = None,
    claims: Annotated[
        bool,
        typer.Option("--claims", help="Add Supported, Covered and ClaimF1: truth, claim by claim."),
    ] = False,
    claims_model: Annotated[
        str | None,
        typer.Option(help="Another judge of claims: an NLI model, or served:MODEL."),
    ] = None,
    url: Annotated[
        str | None, typer.Option(help="The served judge's address. A key goes in VIDCAP_API_KEY.")
    ] = None,
    claims_embeddings: Annotated[
        str | None, typer.Option(help="Another sentence-transformers model to match their words.")
    ] = None,
    details: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Write each clip's scores and claims, as JSON lines."),
    ] = None,
    format: FormatOption = None,
    against: Annotated[
        list[Path] | None,
        typer.Option(help="Other predictions to compare with, by paired tests. May be repeated."),
    ] = None,
    grounding: Annotated[
        Path | None,
        typer.Option(
            metavar="VIDEOS",
            help="Add grounding, the captions' fit to this folder's videos. Needs no references.",
        ),
    ] = None,
    grounding_model: Annotated[
        str, typer.Option(help="A SigLIP model, on the hub or in a folder.")
    ] = "google/siglip-base-patch16-224",
    timed: Annotated[
        bool,
        typer.Option(
            "--timed",
            help="Match segments by overlap, for the ActivityNet challenge's measures and SODA. "
            "It is the default where they are not the references' own.",
        ),
    ] = False,
    ids: Annotated[
        Path | None, typer.Option(help="The clips, line for line, of captions that name none.")
    ] = None,
    columns: ColumnsOption = None,
    prediction_columns: Annotated[
        str | None, typer.Option(help="As --columns, for the predictions.")
    ] = None,
    max_bad_rows: BadRowsOption = None,
) -> None:
    """Score captions against references: BLEU-4, METEOR, ROUGE-L and CIDEr-D, x100."""
    from vidcap.config.rewards import ClaimSettings, EmbeddingSettings, EntailmentSettings
    from vidcap.config.server import SERVED, server_of
    from vidcap.corpus import clips
    from vidcap.corpus.predictions import (
        has_own_segments,
        read_predictions,
        read_timelines,
        with_predicted_segments,
    )
    from vidcap.metrics.coco import Scorer
    from vidcap.metrics.scores import Scores

    entailment = EntailmentSettings() if cident else None
    if penalty is not None:
        if not (cident and 0 <= penalty < float("inf")):
            raise VidcapError("--penalty needs --cident, and a number of 0 or more.")
        entailment = EntailmentSettings(penalty=penalty)
    if (claims_model or claims_embeddings) and not claims:
        raise VidcapError("--claims-model and --claims-embeddings need --claims. Add it.")
    kind, _, served = (claims_model or "").partition(":")
    if url is not None and kind != SERVED:
        raise VidcapError(f"--url is for --claims-model {SERVED}:MODEL. Add that, or leave it out.")
    server = server_of(served, url=url) if kind == SERVED else {}
    fields = parse_columns(prediction_columns, "--prediction-columns")

    files = [predictions, *(against or [])]
    if len(set(files)) < len(files):
        raise VidcapError("--against names a file that is already scored. Give each once.")
    if details:
        _check_output(details, [*files, *(references or [])])
    if references:
        corpus = read_annotations(references, format, columns, max_bad_rows)
    elif grounding and not (cident or claims):
        corpus = _videos_alone(grounding)
        for file in files:
            corpus = with_predicted_segments(corpus, file, fields, ids)
    else:
        raise VidcapError("Give the references after the predictions. Only grounding needs none.")
    for warning in corpus.warnings:
        logger.warning(warning)
    if references and not timed:
        own = [file for file in files if has_own_segments(file, corpus, fields, ids)]
        if timed := bool(own):
            logger.warning("%s has segments of its own, so all are matched by overlap.", own[0])
    if timed and (cident or claims or details or grounding):
        raise VidcapError(
            "--cident, --claims, --details and --grounding need captions of the references' own "
            "segments, and not --timed. Leave them out."
        )
    read = read_timelines if timed else partial(read_predictions, unlabelled=not references)
    sets: list[Any] = _on_shared_clips({file: read(file, corpus, fields, ids) for file in files})

    if timed and references:
        from vidcap.cli.score_timed import format_overlaps, score_timed

        apart = (read_annotations([path], format, columns, max_bad_rows) for path in references)
        scored, signature, overlaps = score_timed(sets, [*apart] if references[1:] else [corpus])
    elif references:
        _warn_of_coverage(corpus, sets[0])
        scorer = Scorer(clips.references(corpus.clips), entailment)
        scored, signature = scorer.score(sets), scorer.signature
    else:
        scored = [Scores(tuple(each), tuple(each.values()), {}) for each in sets]
        signature = f"vidcap:{__version__}"
    if claims:
        from vidcap.entailment.support import open_claim_judge
        from vidcap.metrics.claims import with_claims

        default = ClaimSettings()
        embeddings = EmbeddingSettings(model=claims_embeddings or default.embeddings.model)
        settings = ClaimSettings(
            model=claims_model or default.model, embeddings=embeddings, **server
        )
        judge = open_claim_judge(settings, "auto")
        scored = with_claims(scored, clips.references(corpus.clips), judge)
        signature += f"|claims:{judge.signature}"
    if grounding:
        scored = _grounded(scored, corpus, grounding, grounding_model)
        signature += f"|grounding:{grounding_model}"
    ours, *others = scored

    metrics = [name for name in ours.totals if cident or name != "CIDEnt"]
    result: dict[str, Any] = {"videos": ours.videos, **{m: ours.totals[m] for m in metrics}}
    result["signature"] = signature
    if against:
        result |= _comparison(ours, dict(zip(against, others, strict=True)), metrics)
    if as_json:
        typer.echo(json.dumps(result | {"overlaps": overlaps} if timed else result))
    elif against:
        typer.echo(_format_comparison(str(predictions), result, metrics))
    else:
        if timed:
            typer.echo(f"{format_overlaps(overlaps)}\n")
        for name, value in result.items():
            typer.echo(f"{name:<10} {_number(value) if name in metrics else value}")
    if details:
        _write_details(details, ours, metrics)


def _check_output(file: Path, inputs: list[Path]) -> None:
    """Before the scoring, which may take long."""
    if file.exists() and not file.is_file():
        raise VidcapError(f"{file} is not a file. Give --details a file, such as details.jsonl.")
    if file.exists() and any(each.exists() and file.samefile(each) for each in inputs):
        raise VidcapError(f"--details would overwrite {file}, which is read. Name another file.")
    if file.exists() and not _holds_details(file):
        raise VidcapError(
            f"--details would overwrite {file}, which it did not write. Name another file."
        )


def _holds_details(file: Path) -> bool:
    """Whether it has nothing but what `_write_details` writes."""
    from vidcap.metrics.scores import METRICS, OPTIONAL_METRICS

    least, added = {"id", "caption"}, {*METRICS, *OPTIONAL_METRICS, "claims"}
    try:
        with file.open("rb") as lines:
            return all(least < json.loads(x).keys() <= least | added for x in lines if x.strip())
    except (ValueError, AttributeError, RecursionError):
        return False


def _write_details(file: Path, scores: "Scores", metrics: list[str]) -> None:
    from vidcap.files.atomic import write_text
    from vidcap.metrics.totals import total

    columns = {name: total(name, rows, 1).tolist() for name, rows in scores.statistics.items()}
    lines = []
    for row, (id, caption) in enumerate(zip(scores.ids, scores.captions, strict=True)):
        line: dict[str, Any] = {"id": id, "caption": caption}
        line |= {name: columns[name][row] if name in columns else None for name in metrics}
        if scores.claims:
            line["claims"] = [
                asdict(claim) | {"doubtful": [caption[start:end] for start, end in claim.doubtful]}
                for claim in scores.claims[row]
            ]
        lines.append(json.dumps(line, ensure_ascii=False) + "\n")
    write_text(file.resolve(), "".join(lines))


def _on_shared_clips(sets: Mapping[Path, Mapping[str, object]]) -> list[dict[str, object]]:
    """CIDEr-D depends on which clips are scored, so all files are scored on the same."""
    shared = set.intersection(*map(set, sets.values()))
    if not shared:
        names = " and ".join(map(str, sets))
        raise VidcapError(f"{names} share no clip. Compare predictions for the same split.")
    for file, captions in sets.items():
        if len(captions) > len(shared):
            logger.warning(
                "%s has %d clips, but is scored on the %d that all the files have.",
                *(file, len(captions), len(shared)),
            )
    return [{id: captions[id] for id in sorted(shared)} for captions in sets.values()]


def _videos_alone(folder: Path) -> "Corpus":
    from vidcap.corpus.clips import Clip, Corpus
    from vidcap.video.locate import locate_videos

    if not (files := locate_videos([], folder).unlisted):
        raise VidcapError(f"{folder} holds no videos. Check the path.")
    names = {id: path.relative_to(folder).as_posix() for id, path in files.items()}
    return Corpus(tuple(Clip(id, name, "unlabelled", (), id) for id, name in names.items()))


def _grounded(scored: list["Scores"], corpus: "Corpus", folder: Path, model: str) -> list["Scores"]:
    from vidcap.video.locate import locate_videos

    ids, clips = scored[0].ids, {clip.id: clip for clip in corpus.clips}
    paths = locate_videos(corpus.clips, folder).paths
    if absent := [clips[id].video for id in ids if id not in paths]:
        raise VidcapError(
            f"{folder} lacks {len(absent)} of the {len(ids)} videos, such as {absent[0]}. Add "
            "them, or leave their captions out."
        )

    from tqdm import tqdm

    from vidcap.config.features import FeatureSettings
    from vidcap.features.encoder import VideoEncoder, encode_clips
    from vidcap.metrics.grounding import Grounding, with_grounding
    from vidcap.video.source import BadVideoError, Source

    backbone = {"name": "transformers", "model": model}  # Its frames are those of the set `siglip`.
    features = FeatureSettings.model_validate(
        {"backbone": backbone, "frames": 4, "sampling": "even"}
    )
    grounding, rows = Grounding(features, "auto"), []
    sources = (Source(id, paths[id], "", clips[id].start, clips[id].end) for id in ids)
    encoded = encode_clips({"frames": VideoEncoder(features)}, sources)
    for each in tqdm(encoded, "Grounding", len(ids), unit="clip", disable=None):
        if isinstance(each, BadVideoError):
            raise each
        rows.append(each.sets["frames"][0])
    return [with_grounding(each, grounding(each.captions, rows)) for each in scored]


def _comparison(
    ours: "Scores", others: Mapping[Path, "Scores"], metrics: list[str]
) -> dict[str, Any]:
    from vidcap.metrics.significance import compare, intervals

    against = {
        str(file): {
            **{metric: theirs.totals[metric] for metric in metrics},
            "intervals": intervals(theirs),
            "differences": {name: asdict(gap) for name, gap in compare(ours, theirs).items()},
        }
        for file, theirs in others.items()
    }
    return {"intervals": intervals(ours), "against": against}


def _format_comparison(name: str, result: Mapping[str, Any], metrics: list[str]) -> str:
    def interval(ends: Collection[float]) -> str:
        return " to ".join(map(_number, ends)) or "NA"

    lines = [f"{'videos':<10} {result['videos']}"]
    for file, own in {name: result, **result["against"]}.items():
        less = "the first, less this" if "differences" in own else ""
        lines += ["", file, f"  {'':<9} {'score':>6}  {'95% interval':<16} {less}".rstrip()]
        for metric in metrics:
            ends = interval(own["intervals"].get(metric, ()))
            line = f"  {metric:<9} {_number(own[metric]):>6}  {ends:<16}"
            if gap := own.get("differences", {}).get(metric):
                ends = interval((gap["low"], gap["high"]))
                line += f" {gap['difference']:+.1f} ({ends}), p = {gap['p']:.2g}"
            lines.append(line.rstrip())
    return "\n".join([*lines, "", f"{'signature':<10} {result['signature']}"])


def _number(value: float | None) -> str:
    return "NA" if value is None else f"{value:.1f}"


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
