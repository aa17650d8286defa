"""From a model's attention, by token and feature row, to a reader's: by word and frame."""

from collections.abc import Sequence

import numpy as np

from vidcap.systems.split import Details


def word_attention(
    caption: str, details: Details, frame_times: Sequence[float]
) -> list[tuple[str, list[int]]] | None:
    """Each word, with the percent of its attention that fell on the rows nearest to each frame."""
    if not (details.attention and details.times and frame_times):
        return None
    distances = np.abs(np.subtract.outer(details.times, frame_times))  # (rows, frames)
    nearest = np.eye(len(frame_times))[distances.argmin(axis=1)]  # (rows, frames)
    weights = np.array(details.attention) @ nearest  # (tokens, frames)
    return [
        (word, np.rint(100 * weights[tokens].mean(axis=0)).astype(int).tolist())
        for word, tokens in _words(caption, details.words)
    ]


def _words(caption: str, tokens: Sequence[str]) -> list[tuple[str, list[int]]]:
    """The caption's words with the tokens that spell them: BPE and Moses give several to a word."""
    spelt = [token.strip() for token in tokens]
    if "".join(spelt) != "".join(caption.split()):  # Detokenising changed some character.
        return [(token, [index]) for index, token in enumerate(spelt)]
    owners = (index for index, token in enumerate(spelt) for _ in token)
    return [(word, sorted({next(owners) for _ in word})) for word in caption.split()]
