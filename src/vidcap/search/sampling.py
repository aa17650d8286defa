"""Writing captions a word at a time, with no search: by sampling, or greedily."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from vidcap.models.base import Captioner
from vidcap.models.memory import Memory
from vidcap.models.step_linear import one_gradient_product
from vidcap.search.decoder import Decoder, drops_finished
from vidcap.text.vocabulary import END, PAD, START


@dataclass(frozen=True)
class Rollout:
    """One row a caption, each video's together. All three are zero past the end token."""

    tokens: Tensor  # (captions, steps)
    log_probs: Tensor  # (captions, steps), among the allowed words; gradients flow through these.
    hidden: Tensor  # (captions, steps, width): the first captioner's, without gradients.

    @property
    def mask(self) -> Tensor:
        return self.tokens != PAD


def sample(
    captioners: Sequence[Captioner],
    memories: Sequence[Memory],
    count: int = 1,
    generator: torch.Generator | None = None,
) -> Rollout:
    """Draw `count` captions for each video."""

    def draw(log_probs: Tensor) -> Tensor:
        # One random number a caption, where torch.multinomial takes one for every word.
        cumulative = log_probs.exp().cumsum(dim=1)
        chance = torch.rand(len(cumulative), 1, generator=generator, device=cumulative.device)
        drawn = torch.searchsorted(cumulative, chance * cumulative[:, -1:], right=True)
        return drawn[:, 0].clamp(max=cumulative.shape[1] - 1)

    return _roll_out(captioners, memories, count, draw)


@torch.no_grad()
def greedy(captioners: Sequence[Captioner], memories: Sequence[Memory]) -> Rollout:
    return _roll_out(captioners, memories, 1, lambda log_probs: log_probs.argmax(dim=1))


def _roll_out(
    captioners: Sequence[Captioner],
    memories: Sequence[Memory],
    count: int,
    choose: Callable[[Tensor], Tensor],
) -> Rollout:
    decoder = Decoder(captioners, memories, count)
    captions = decoder.videos * count
    cells = torch.arange(captions, device=decoder.device)
    token, ended = torch.full_like(cells, START), torch.zeros_like(cells, dtype=torch.bool)
    records = []
    with one_gradient_product():
        for position in range(decoder.max_length):
            log_probs = (decoder.advance(token) + decoder.banned(position)).log_softmax(dim=1)
            token = choose(log_probs.detach()).masked_fill(ended, PAD)
            chosen = log_probs.gather(1, token[:, None])[:, 0]
            records.append((cells + position * captions, token, chosen, decoder.steps[0].hidden))
            ended = ended | (token == END)
            if drops_finished(decoder.device) and ended.any():
                rows = (~ended).nonzero()[:, 0]
                if not len(rows):
                    break
                cells, token, ended = cells[rows], token[rows], ended[rows]
                decoder.keep(rows, count, cells)

    places, tokens, chosen, hidden = map(torch.cat, zip(*records, strict=True))

    def padded(values: Tensor) -> Tensor:
        grid = values.new_zeros(len(records) * captions, *values.shape[1:])
        return torch.unflatten(grid.index_copy_(0, places, values), 0, (-1, captions)).swapdims(
            0, 1
        )

    past_end = tokens == PAD
    return Rollout(
        padded(tokens),
        padded(chosen.masked_fill(past_end, 0)),
        padded(hidden.detach().masked_fill(past_end[:, None], 0)),
    )
