"""Writing captions a token at a time, with no search: by sampling, or greedily."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from vidcap.decoding.decoder import NO_TOKEN, Decoder, Tokenizer

RAMBLING = 3


@dataclass(frozen=True)
class Sample:
    caption: str
    tokens: tuple[int, ...]  # As drawn, with the end token: the text may tokenise otherwise.
    ended: bool  # False where the length limit cut it short.


@dataclass(frozen=True)
class Rollout:
    """One row a caption, each video's together."""

    tokens: Tensor  # (captions, steps); NO_TOKEN past the end token, where the others are zero.
    log_probs: Tensor  # (captions, steps); gradients flow through these.
    hidden: Tensor  # (captions, steps, width), without gradients.
    slots: int

    @property
    def mask(self) -> Tensor:
        return self.tokens != NO_TOKEN

    def samples(self, tokenizer: Tokenizer) -> list[list[Sample]]:
        """Each video's."""

        def read(row: list[int]) -> Sample:
            tokens = tuple(id for id in row if id != NO_TOKEN)
            ended = tokens[-1] == tokenizer.end
            return Sample(tokenizer.decode(tokens[:-1] if ended else tokens), tokens, ended)

        videos = torch.unflatten(self.tokens, 0, (-1, self.slots)).tolist()
        return [[read(row) for row in video] for video in videos]


def sample(
    decoder: Decoder,
    generator: torch.Generator | None = None,
    *,
    alike: bool = False,
    temperature: float = 1,
    cuts_ramblers: bool = False,
) -> Rollout:
    """Draw a caption for each of the decoder's slots. The generator is on its device.

    With `alike` all videos get the same random numbers, so that none depends on its batch.
    `cuts_ramblers` ends a video's samples at RAMBLING times their median length: one in a hundred
    of a language model's never ends, and would take most of the time.
    """

    def draw(log_probs: Tensor, cells: Tensor) -> Tensor:
        # One random number a caption, where torch.multinomial takes one for every word.
        cumulative = log_probs.exp().cumsum(dim=1)
        count = decoder.slots if alike else len(cells)
        chance = torch.rand(count, 1, generator=generator, device=cells.device)
        chance = chance[cells % count] if alike else chance
        drawn = torch.searchsorted(cumulative, chance * cumulative[:, -1:], right=True)
        return drawn[:, 0].clamp(max=cumulative.shape[1] - 1)

    return _roll_out(decoder, draw, temperature, cuts_ramblers)


@torch.no_grad()
def greedy(decoder: Decoder) -> Rollout:
    return _roll_out(decoder, lambda log_probs, cells: log_probs.argmax(dim=1))


def tempered(logits: Tensor, temperature: float) -> Tensor:
    return logits if temperature == 1 else logits / temperature


def _roll_out(
    decoder: Decoder,
    choose: Callable[[Tensor, Tensor], Tensor],
    temperature: float = 1,
    cuts_ramblers: bool = False,
) -> Rollout:
    slots, end = decoder.slots, decoder.tokenizer.end
    captions = decoder.videos * slots
    cells = torch.arange(captions, device=decoder.banned.device)
    token, ended = torch.full_like(cells, decoder.start), torch.zeros_like(cells, dtype=torch.bool)
    records, medians = [], cells.new_zeros(decoder.videos)
    for position in range(decoder.max_length):
        logits = tempered(decoder.advance(token), temperature)
        log_probs = (logits + decoder.bias(position)).log_softmax(dim=1)
        token = choose(log_probs.detach(), cells)
        chosen = log_probs.gather(1, token[:, None])[:, 0]
        records.append((cells + position * captions, ended, token, chosen, decoder.hidden.detach()))
        ended = ended | (token == end)
        if cuts_ramblers:
            medians += 2 * (cells[~ended] // slots).bincount(minlength=len(medians)) >= slots
            ended = ended | (position >= RAMBLING * (medians + 1))[cells // slots]
        if decoder.drops_finished and ended.any():
            rows = (~ended).nonzero()[:, 0]
            if not len(rows):
                break
            cells, token, ended = cells[rows], token[rows], ended[rows]
            decoder.keep(rows, slots, cells)

    places, past_end, tokens, chosen, hidden = map(torch.cat, zip(*records, strict=True))

    def padded(values: Tensor, padding: int) -> Tensor:
        values = values.masked_fill(past_end.view(-1, *[1] * (values.ndim - 1)), padding)
        grid = values.new_full((len(records) * captions, *values.shape[1:]), padding)
        steps = torch.unflatten(grid.index_copy_(0, places, values), 0, (-1, captions))
        return steps.swapdims(0, 1)

    return Rollout(padded(tokens, NO_TOKEN), padded(chosen, 0), padded(hidden, 0), slots)
