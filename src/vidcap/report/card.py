"""A bundle's model card: what it is, how well it scored, and how to run it."""

from collections.abc import Mapping
from pathlib import Path

from vidcap.metrics.scores import METRICS, SplitScores
from vidcap.report.escape import markdown

_USE = """\
## Use

    vidcap caption BUNDLE VIDEO...

In Python, with `BUNDLE` set to this folder and `VIDEO` to a file:

```python
import vidcap

caption = vidcap.load(BUNDLE).caption(VIDEO)
```

`bundle.json` lists the models, their \
features and the decoding settings. Features without a `backbone` there were imported: for those, \
give `.npy` files made in the same way, not videos.

## Limits

It repeats the biases of the captions that it learned from, and if trained from scratch knows only \
their words. It hears no sound, and writes a fluent caption even for a video unlike any that it \
has seen. The terms of its training data and of its pretrained parts may apply to it."""
_HOLDS_CAPTIONS = """\
**This bundle holds its training captions**, word for word, with each training video's id and \
averaged features, in `neighbours.safetensors`. It may give one of them as its caption. Share it \
only with those who may read them."""


def model_card(
    dataset: str,
    system: str,
    scores: Mapping[str, Path],
    holds_captions: bool = False,
    calibrated_on: str | None = None,
    val_teacher: str | None = None,
) -> str:
    """Markdown. `scores` has each split's file; a split that lacks the system gets no row."""
    rows, signatures = [], []
    for split, path in scores.items():
        scored = SplitScores.load(path)
        if (found := scored.systems.get(system)) and found.ensemble.videos:
            totals = (found.ensemble.totals.get(metric) for metric in METRICS)
            videos = f"{found.ensemble.videos} of {scored.expected_videos}"
            values = ["NA" if total is None else f"{total:.1f}" for total in totals]
            rows.append([markdown(split), str(found.models), videos, *values])
            signatures.append(scored.signature)
    parts = [
        f"# {markdown(system)}",
        f"A video captioner, built by vidcap for the dataset {markdown(dataset)}.",
        *[_HOLDS_CAPTIONS] * holds_captions,
        "## Scores",
    ]
    if rows:
        header = ["Split", "Models", "Videos", *METRICS]
        table = [header, [":--", *["--:"] * (len(header) - 1)], *rows]
        parts.append("\n".join(f"| {' | '.join(row)} |" for row in table))
        parts.append(f"All x100. Scorer: {markdown('; '.join(dict.fromkeys(signatures)))}")
    else:
        parts.append("It has not been scored.")
    if val_teacher:
        parts.append(
            f"It learned from a model's captions, those of {markdown(val_teacher)}, which are the "
            "references of val too. That row says how like its teacher it is, and not how right."
        )
    if calibrated_on:
        parts.append(f"A caption's confidence is calibrated on {markdown(calibrated_on)}.")
    return "\n\n".join([*parts, _USE]) + "\n"
