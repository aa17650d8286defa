"""Fine-tuning on a reward, by the mixed loss (1 - gamma) L_XE + gamma L_RL."""

import logging
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from vidcap.config.captioners import CaptionerSettings
from vidcap.config.training import RlSettings
from vidcap.entailment.cident import Judge
from vidcap.errors import VidcapError
from vidcap.loop.fit import fit
from vidcap.loop.masked import move
from vidcap.loop.run import Run
from vidcap.models.trained import TrainedModel, load_model
from vidcap.rewards.build import Penalty, build_reward
from vidcap.search.sampling import greedy, sample
from vidcap.text.vocabulary import Vocabulary
from vidcap.training.data import Batch, SplitData, SplitFiles
from vidcap.training.policy_gradient import LearnedBaseline, leave_one_out, policy_gradient
from vidcap.training.start import carried_over
from vidcap.training.task import CaptioningTask, Written, cross_entropy, written

logger = logging.getLogger(__name__)
Figures = dict[str, Tensor | float]


class RlTask(CaptioningTask):
    monitor = "val_reward"

    def __init__(
        self,
        trained: TrainedModel,
        train: SplitData,
        val: SplitData,
        settings: RlSettings,
        judge: Judge | None = None,
    ) -> None:
        super().__init__(trained, train, val, settings)
        self.settings = settings
        self.baseline = LearnedBaseline(self.model.output_width)
        if settings.baseline == "learned":
            self.trainable = nn.ModuleList([self.model, self.baseline])
        # Both take their statistics from the training split.
        self.reward = build_reward(settings.reward, train.references)
        self.val_reward = build_reward(settings.reward, train.references, val.references)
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
        gamma, samples = self.settings.gamma, self.settings.captions_per_video
        memory = self.model.read(batch.inputs)
        rollout = sample([self.model], [memory], samples)
        tokens = rollout.tokens.tolist()
        # Its own pass, over references; a GPU works on it while the host scores the samples.
        xe = cross_entropy(self.model, memory, batch.captions) if gamma < 1 else 0.0
        reward, figures = self._rewards(batch.ids, tokens)

        error: Tensor | float = 0.0
        if self.settings.baseline == "learned":
            baseline, error = self.baseline(rollout, reward)
            figures["baseline_error"] = error
        elif self.settings.baseline == "greedy":
            baseline = self._greedy_rewards(batch).repeat_interleave(samples, dim=0)
        else:
            baseline = leave_one_out(reward, samples)
        mixed = (1 - gamma) * xe + gamma * policy_gradient(rollout, reward, baseline)
        return mixed + error, figures  # The two terms share no parameter.

    def score(self, found: Written) -> dict[str, float]:
        rewarded = self.val_reward(self.val.ids, *found)
        scores = {**super().score(found), "val_reward": float(rewarded.values.mean())}
        if self.reward.penalty and rewarded.penalised is not None:
            scores["val_penalised"] = float(rewarded.penalised.mean())
            scores["penalty"] = self.reward.penalty.size
        return scores

    def _rewards(self, ids: list[str], tokens: list[list[int]]) -> tuple[Tensor, Figures]:
        """(captions, 1), for as many captions of each video."""
        owners = [id for id in ids for _ in range(len(tokens) // len(ids))]
        rewarded = self.reward(owners, *written(tokens, self.trained.vocabulary))
        figures: Figures = {"reward": float(rewarded.values.mean())}
        if rewarded.penalised is not None:
            figures["penalised"] = float(rewarded.penalised.mean())
        values = torch.from_numpy(rewarded.values).float()[:, None]
        return move(values, self.model.output_bias.device), figures

    @torch.no_grad()
    def _greedy_rewards(self, batch: Batch) -> Tensor:
        """What the model would earn at test time, so without dropout (Rennie et al. 2017)."""
        training = self.model.training
        rollout = greedy([self.model.eval()], [self.model.read(batch.inputs)])
        self.model.train(training)
        return self._rewards(batch.ids, rollout.tokens.tolist())[0]

    def _penalty(self, judge: Judge | None) -> Penalty | None:
        if (entailment := self.settings.entailment) is None:
            return None
        if judge is None:
            raise VidcapError("The entailment penalty needs a classifier. Pass one as `judge`.")
        size = entailment.penalty
        if size == "auto":  # The paper's rule: the starting model's score on the wrapped metric.
            self.model.eval()
            size = float(self.val_reward(self.val.ids, *self.caption_validation()).values.mean())
            logger.info("The entailment penalty is %.3f.", size)
        return Penalty(judge, size, entailment.beta)


def train_rl(
    train: SplitFiles,
    val: SplitFiles,
    start: Path,
    settings: RlSettings,
    run: Run,
    judge: Judge | None = None,
    vocabulary: Path | None = None,
    captioner: CaptionerSettings | None = None,
) -> None:
    """Fine-tune the model in the folder `start` into `run.folder`.

    If it was trained on other data, give this data's `vocabulary`: the model then gains the new
    words, by that vocabulary's `min_count`, and takes the dropout and length of `captioner`.
    """

    def make_task() -> RlTask:
        model = load_model(start, torch.device("cpu"))
        training = SplitData(train, model.settings, "training")
        validation = SplitData(val, model.settings, "validation")
        model.check(training.inputs)
        if vocabulary is not None:
            min_count = Vocabulary.load(vocabulary).settings.min_count
            model = carried_over(model, start, captioner or model.settings, training, min_count)
        model.captioner.to(run.device)
        return RlTask(model, training, validation, settings, judge)

    fit(make_task, settings, run, finish=lambda task: task.trained.describe(run.folder))
