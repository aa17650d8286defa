"""Fine-tuning on a reward, by the mixed loss (1 - gamma) L_XE + gamma L_RL."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from vidcap.config.captioners import CaptionerSettings
from vidcap.config.training import RlSettings
from vidcap.decoding.sampling import Sample
from vidcap.entailment.cident import Judge
from vidcap.entailment.support import ClaimJudge
from vidcap.errors import VidcapError
from vidcap.loop.fit import fit
from vidcap.loop.masked import move
from vidcap.loop.run import Run
from vidcap.models.model import Model
from vidcap.models.trained import describe_model, load_model
from vidcap.rewards.build import Penalty, build_reward
from vidcap.rewards.grounding import ByVideo
from vidcap.training.data import Batch, SplitData, SplitFiles
from vidcap.training.policy_gradient import (
    Divergence,
    LearnedBaseline,
    evaluating,
    leave_one_out,
    policy_gradient,
)
from vidcap.training.task import CaptioningTask, cross_entropy, transferred

logger = logging.getLogger(__name__)
Figures = dict[str, Tensor | float]


class RlTask(CaptioningTask):
    monitor = "val_reward"

    def __init__(
        self,
        trained: Model,
        train: SplitData,
        val: SplitData,
        settings: RlSettings,
        judge: Judge | None = None,
        grounding: ByVideo | None = None,
        claims: ClaimJudge | None = None,
    ) -> None:
        super().__init__(trained, train, val, settings)
        self.settings = settings
        self.baseline = LearnedBaseline(trained.state_width)
        self.divergence = Divergence(trained, settings.temperature) if settings.kl else None
        if settings.baseline == "learned":
            self.trainable = nn.ModuleList([self.model, self.baseline])
        # Both take their statistics from the training split.
        self.reward = build_reward(
            settings.reward, train.references, grounding=grounding, claims=claims
        )
        self.val_reward = build_reward(
            settings.reward, train.references, val.references, grounding=grounding, claims=claims
        )
        if penalty := self._penalty(judge):
            self.reward = replace(self.reward, penalty=penalty)
            self.val_reward = replace(self.val_reward, penalty=penalty)

    def parameter_groups(self) -> list[dict[str, Any]]:
        groups = super().parameter_groups()
        if self.settings.baseline == "learned":
            rate = self.settings.baseline_learning_rate
            groups += [{"params": list(self.baseline.parameters()), "lr": rate, "weight_decay": 0}]
        return groups

    def loss(self, batch: Batch) -> tuple[Tensor, Figures]:
        model, gamma, count = self.trained, self.settings.gamma, self.settings.captions_per_video
        memory = model.encode(batch.inputs)
        rollout = model.roll_out(memory, count, self.settings.temperature)
        samples = rollout.samples(model.tokenizer)
        # Its own pass, over references; a GPU works on it while the host scores the samples.
        xe = cross_entropy(model, memory, batch.captions) if gamma < 1 else 0.0
        reward, figures = self._rewards(batch.ids, samples)

        error: Tensor | float = 0.0
        if self.settings.baseline == "learned":
            baseline, error = self.baseline(rollout, reward)
            figures["baseline_error"] = error
        elif self.settings.baseline == "greedy":
            baseline = self._greedy_rewards(batch).repeat_interleave(count, dim=0)
        else:
            baseline = leave_one_out(reward, count)
        mixed = (1 - gamma) * xe + gamma * policy_gradient(rollout, reward, baseline)
        if self.divergence:
            figures["kl"] = divergence = self.divergence(rollout, batch.inputs, samples)
            mixed = mixed + self.settings.kl * divergence
        return mixed + error, figures  # The two terms share no parameter.

    def score(self, found: Sequence[Sample]) -> dict[str, float]:
        rewarded = self.val_reward(self.val.ids, *_columns(found))
        scores = {**super().score(found), "val_reward": float(rewarded.values.mean())}
        if self.reward.penalty and rewarded.penalised is not None:
            scores["val_penalised"] = float(rewarded.penalised.mean())
            scores["penalty"] = self.reward.penalty.size
        return scores

    def _rewards(self, ids: list[str], samples: list[list[Sample]]) -> tuple[Tensor, Figures]:
        """(captions, 1), from each video's samples."""
        owners = [id for id, own in zip(ids, samples, strict=True) for _ in own]
        rewarded = self.reward(owners, *_columns([each for own in samples for each in own]))
        figures: Figures = {"reward": float(rewarded.values.mean())}
        if rewarded.penalised is not None:
            figures["penalised"] = float(rewarded.penalised.mean())
        values = torch.from_numpy(rewarded.values).float()[:, None]
        return move(values, self.trained.device), figures

    def _greedy_rewards(self, batch: Batch) -> Tensor:
        """What the model would earn at test time, so without dropout (Rennie et al. 2017)."""
        with torch.no_grad(), evaluating(self.model):
            found = self.trained.greedy(self.trained.encode(batch.inputs))
        return self._rewards(batch.ids, [[each] for each in found])[0]

    def _penalty(self, judge: Judge | None) -> Penalty | None:
        if (entailment := self.settings.entailment) is None:
            return None
        if judge is None:
            raise VidcapError("The entailment penalty needs a classifier. Pass one as `judge`.")
        size = entailment.penalty
        if size == "auto":  # The paper's rule: the starting model's score on the wrapped metric.
            self.model.eval()
            found = _columns(self.caption_validation())
            size = float(self.val_reward(self.val.ids, *found).values.mean())
            logger.info("The entailment penalty is %.3f.", size)
        return Penalty(judge, size, entailment.beta)


def _columns(samples: Sequence[Sample]) -> tuple[list[str], list[bool]]:
    return [each.caption for each in samples], [each.ended for each in samples]


def train_rl(
    train: SplitFiles,
    val: SplitFiles,
    start: Path,
    settings: RlSettings,
    run: Run,
    judge: Judge | None = None,
    vocabulary: Path | None = None,
    captioner: CaptionerSettings | None = None,
    grounding: ByVideo | None = None,
    claims: ClaimJudge | None = None,
) -> None:
    """Fine-tune the model in the folder `start` into `run.folder`.

    If it was trained on other data, give this data's `vocabulary`: the model then gains the new
    words, by that vocabulary's `min_count`, and takes the dropout and length of `captioner`.
    """

    def make_task() -> RlTask:
        model = load_model(start, torch.device("cpu"), getattr(captioner, "tower", None))
        training = SplitData(train, model.settings, "training")
        validation = SplitData(val, model.settings, "validation")
        if vocabulary is not None:
            model = transferred(model, start, captioner or model.settings, training, vocabulary)
        model.network.to(run.device)
        return RlTask(model, training, validation, settings, judge, grounding, claims)

    fit(make_task, settings, run, finish=lambda task: describe_model(task.trained, run.folder))
