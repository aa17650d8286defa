"""REINFORCE and its baselines: section 2 of the entailment paper."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn

from vidcap.decoding.sampling import Rollout
from vidcap.loop.masked import Inputs
from vidcap.models.model import Captions, Model


def policy_gradient(rollout: Rollout, reward: Tensor, baseline: Tensor) -> Tensor:
    """L_RL = -sum_t (r - b_t) log p(w_t), averaged over captions. Its gradient is equation 11.

    `reward` is (captions, 1), and `baseline` that or (captions, steps).
    """
    advantage = (reward - baseline).detach()
    return -(advantage * rollout.log_probs).sum(dim=1).mean()  # log p is 0 past the end token.


def leave_one_out(reward: Tensor, samples: int) -> Tensor:
    """The mean reward of the same video's other samples."""
    by_video = reward.view(-1, samples)
    return ((by_video.sum(dim=1, keepdim=True) - by_video) / (samples - 1)).view_as(reward)


class LearnedBaseline(nn.Module):
    """b_t: a linear regression of the reward on the decoder's state."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.regression = nn.Linear(width, 1)
        for parameter in self.parameters():
            nn.init.zeros_(parameter)

    def forward(self, rollout: Rollout, reward: Tensor) -> tuple[Tensor, Tensor]:
        """The baseline, (captions, steps), and its mean squared error over real tokens."""
        baseline = self.regression(rollout.hidden.float())[..., 0].float()
        return baseline, ((baseline - reward).square() * rollout.mask).sum() / rollout.mask.sum()


class Divergence:
    """The KL divergence from the weights that a model has when this is made."""

    def __init__(self, model: Model, temperature: float = 1) -> None:
        self._model, self._temperature = model, temperature
        self._other = [weight.detach().clone() for weight in model.network.parameters()]

    def __call__(self, rollout: Rollout, inputs: Inputs, samples: Captions) -> Tensor:
        """Schulman's estimate, which is never negative: summed over tokens, for a mean caption."""
        self._swap()
        try:
            with torch.no_grad(), evaluating(self._model.network):
                memory = self._model.encode(inputs)
                start = self._model.log_probs(memory, samples, temperature=self._temperature).values
        finally:
            self._swap()
        ratio = start - rollout.log_probs[:, : start.shape[1]]  # Both are 0 past the end token.
        return (ratio.exp() - ratio - 1).sum(dim=1).mean()

    def _swap(self) -> None:
        for weight, other in zip(self._model.network.parameters(), self._other, strict=True):
            weight.data, other.data = other.data, weight.data  # The graph so far stays valid.
        torch.clear_autocast_cache()


@contextmanager
def evaluating(network: nn.Module) -> Iterator[None]:
    training = network.training
    network.eval()
    try:
        yield
    finally:
        network.train(training)
