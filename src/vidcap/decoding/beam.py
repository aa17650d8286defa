"""Beam search over a batch of videos at once."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from vidcap.config.training import DecodingSettings
from vidcap.decoding.decoder import NO_TOKEN, Decoder, Tokenizer
from vidcap.errors import VidcapError


@dataclass(frozen=True)
class Scored:
    caption: str
    score: float  # Log-probability / length ** length_penalty.
    tokens: tuple[int, ...]  # Without the end token.


class Beams(NamedTuple):
    tokens: Tensor  # (videos, beam, steps), padded; the best first.
    scores: Tensor  # (videos, beam); minus infinity where fewer captions were found.

    def ranked(self, tokenizer: Tokenizer) -> list[list[Scored]]:
        """Each video's captions, the best first. It has at least one."""

        def read(row: list[int], score: float) -> Scored:
            tokens = tuple(id for id in row if id not in (NO_TOKEN, tokenizer.end))
            return Scored(tokenizer.decode(tokens), score, tokens)

        def distinct(beams: Iterable[Scored]) -> list[Scored]:
            first: dict[str, Scored] = {}  # Two runs of subwords can spell the same text.
            return [each for each in beams if first.setdefault(each.caption, each) is each]

        found = [
            distinct(read(*beam) for beam in zip(*video, strict=True) if math.isfinite(beam[1]))
            for video in zip(self.tokens.tolist(), self.scores.tolist(), strict=True)
        ]
        if not all(found):
            raise VidcapError("The model's probabilities are NaN. Check the features for NaNs.")
        return found


@torch.no_grad()
def beam_search(decoder: Decoder, settings: DecodingSettings) -> Beams:
    """Keep the likeliest extensions at each step, and set aside those that end.

    A caption's score is its log-probability / length ** length_penalty, the end token included.
    A video is done once it has `beam` captions that score no less than any unfinished one does.
    """
    device, steps = decoder.banned.device, decoder.max_length
    found = Beams(
        torch.full((decoder.videos, settings.beam, steps), NO_TOKEN, device=device),
        torch.full((decoder.videos, settings.beam), -torch.inf, device=device),
    )
    videos = torch.arange(decoder.videos, device=device)  # Those still being searched.
    tokens = torch.full((len(videos), 1, steps), NO_TOKEN, device=device)  # (videos, width, steps)
    totals = torch.zeros(len(videos), 1, device=device)  # (videos, width)
    token = torch.full_like(videos, decoder.start)

    for position in range(steps):
        log_probs = decoder.advance(token.flatten()).log_softmax(dim=1)
        if 0 < settings.no_repeat_ngram <= position:
            _ban_repeats(log_probs, tokens.flatten(0, 1)[:, :position], settings.no_repeat_ngram)
        totals, parents, token = _extend(totals, log_probs.add_(decoder.bias(position)), settings)
        tokens = tokens.flatten(0, 1)[parents]
        tokens[:, :, position] = token

        scores = totals / (position + 1) ** settings.length_penalty
        ends = (token == decoder.tokenizer.end) | (position + 1 == steps)
        worst = _set_aside(found, videos, Beams(tokens, scores.masked_fill(~ends, -torch.inf)))
        going = scores.masked_fill(ends, -torch.inf).amax(dim=1) > worst  # (videos,)
        totals = totals.masked_fill(ends | ~going[:, None], -torch.inf)

        if decoder.drops_finished and not going.all():
            if not going.any():
                break
            videos, tokens, totals = videos[going], tokens[going], totals[going]
            parents, token = parents[going], token[going]
        width = totals.shape[1]
        cells = videos[:, None] * width + torch.arange(width, device=device)
        decoder.keep(parents.flatten(), width, cells.flatten())
    return found


def _ban_repeats(log_probs: Tensor, written: Tensor, size: int) -> None:
    """A loop is likelier with every turn, so per token it would outscore any sentence."""
    ngrams = written.unfold(1, size, 1)  # (rows, ngrams, size)
    begun = (ngrams[:, :, :-1] == ngrams[:, -1:, 1:]).all(dim=2)
    log_probs.scatter_add_(1, ngrams[:, :, -1], torch.where(begun, -torch.inf, 0.0))


def _extend(
    totals: Tensor, log_probs: Tensor, settings: DecodingSettings
) -> tuple[Tensor, Tensor, Tensor]:
    """Each video's best extensions: their log-probabilities, the rows they extend, their words."""
    (videos, width), words = totals.shape, log_probs.shape[1]
    candidates = log_probs.add_(totals.reshape(-1, 1)).view(videos, width * words)
    totals, best = candidates.topk(min(settings.beam, width * words))
    first_rows = width * torch.arange(videos, device=totals.device)[:, None]
    return totals, first_rows + best // words, best % words


def _set_aside(found: Beams, videos: Tensor, ended: Beams) -> Tensor:
    """Merge newly ended captions into `found`, and return each video's lowest score there."""
    scores = torch.cat([found.scores[videos], ended.scores], dim=1)
    tokens = torch.cat([found.tokens[videos], ended.tokens], dim=1)
    scores, best = scores.topk(found.scores.shape[1])
    found.scores.index_copy_(0, videos, scores)
    found.tokens.index_copy_(0, videos, tokens.take_along_dim(best[:, :, None], dim=1))
    return scores[:, -1]
