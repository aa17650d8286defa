"""REINFORCE and its baselines: section 2 of the entailment paper."""

from torch import Tensor, nn

from vidcap.search.sampling import Rollout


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
        baseline = self.regression(rollout.hidden)[..., 0].float()  # `hidden` has no gradient.
        return baseline, ((baseline - reward).square() * rollout.mask).sum() / rollout.mask.sum()
