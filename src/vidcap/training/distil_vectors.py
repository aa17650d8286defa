"""The distilled classifier's fixed word vectors."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from vidcap.corpus.clips import Clip
from vidcap.metrics.distilled_network import MEANING, TOPIC
from vidcap.metrics.entailment_model import NliModel
from vidcap.metrics.entailment_text import normalise, stem


def word_vectors(words: Sequence[str], clips: Sequence[Clip], teacher: NliModel) -> Tensor:
    """Two unit vectors for each word, after a row of zeros for padding and unknown words."""
    vectors = torch.cat([_meanings(words, teacher), _topics(words, clips)], dim=1)
    return F.pad(vectors, (0, 0, 1, 0))


def _meanings(words: Sequence[str], teacher: NliModel) -> Tensor:
    """The teacher's own embeddings, averaged over a word's pieces, on their principal axes."""
    table = teacher.network.get_input_embeddings().weight.detach().cpu()
    pieces = teacher.tokenizer([f" {word}" for word in words], add_special_tokens=False)
    sums = torch.stack([table[ids].sum(0) for ids in pieces["input_ids"]])
    vectors = F.normalize(sums)
    return _reduced(vectors - vectors.mean(0), MEANING)


def _topics(words: Sequence[str], clips: Sequence[Clip]) -> Tensor:
    """Latent semantic analysis: words that describe the same videos are often paraphrases."""
    rows = {key: row for row, key in enumerate(dict.fromkeys(map(stem, words)))}
    places = [
        (rows[stem(word)], column)
        for column, clip in enumerate(clips)
        for caption in clip.captions
        for word in normalise(caption).split()
    ]
    with torch.sparse.check_sparse_tensor_invariants():
        counts = torch.sparse_coo_tensor(
            torch.tensor(places).T, torch.ones(len(places)), (len(rows), len(clips))
        ).coalesce()
        row, weight = counts.indices()[0], counts.values().log1p()
        # Between raw counts, where the commonest words would take every axis, and unit rows,
        # where the rarest would.
        mass = torch.zeros(len(rows)).index_add(0, row, weight**2)
        counts.values().copy_(weight / mass[row] ** 0.35)
        return _reduced(counts, TOPIC)[[rows[stem(word)] for word in words]]


def _reduced(matrix: Tensor, width: int) -> Tensor:
    left, singular, _ = torch.svd_lowrank(matrix, min(width, *matrix.shape), niter=4)
    return F.pad(F.normalize(left * singular.sqrt()), (0, width - len(singular)))
