"""The two losses against the paper's equations, and against the faults of the usual code."""

import numpy as np
import pytest
import torch
from pydantic import ValidationError

from tests.training.toy import CPU
from vidcap.config.training import RlSettings, XeSettings
from vidcap.decoding.sampling import sample
from vidcap.errors import VidcapError
from vidcap.models.packed import pack
from vidcap.models.trained import load_model
from vidcap.text.vocabulary import END, PAD, START, UNKNOWN
from vidcap.training.data import SplitData
from vidcap.training.policy_gradient import leave_one_out, policy_gradient
from vidcap.training.rl import RlTask
from vidcap.training.task import cross_entropy
from vidcap.training.xe import XeTask


class DislikesRed:
    def entailed(self, captions, references, beta):
        return np.array(["red" not in caption for caption in captions])


@pytest.fixture
def make(toy, half_trained):
    """A task without dropout, and its first batch."""

    def make(kind, settings, *judge):
        model = load_model(half_trained, CPU)
        data = [SplitData(files, model.settings, "toy") for files in (toy.train, toy.val)]
        task = kind(model, *data, settings, *judge)
        torch.manual_seed(0)
        return task, task.load(task.plan_epoch(np.random.default_rng(0))[0])

    return make


def gradient(loss, module):
    parts = torch.autograd.grad(
        loss, list(module.parameters()), retain_graph=True, materialize_grads=True
    )
    return torch.cat([part.flatten() for part in parts])


@pytest.mark.parametrize("drops_finished", [True, False])
def test_the_logit_gradient_is_equation_11_and_stops_at_the_end(make, drops_finished):
    task, batch = make(RlTask, RlSettings())
    model, logits, original = task.model.train(), [], task.model.logits
    model.logits = lambda hidden: logits.append(original(hidden)) or logits[-1]
    decoder = task.trained.decoder(model.read(batch.inputs), 2)
    decoder.drops_finished = drops_finished
    rollout = sample(decoder)
    reward, baseline = torch.rand(32, 1), torch.rand(rollout.tokens.shape)
    gradients = torch.autograd.grad(policy_gradient(rollout, reward, baseline), logits)

    ends = rollout.tokens == END
    running = ends.cumsum(dim=1) - ends.long() == 0
    assert running.equal(rollout.mask)
    assert not running.all()
    for t, (scores, found) in enumerate(zip(logits, gradients, strict=True)):
        rows = running[:, t] if drops_finished else torch.ones(32, dtype=torch.bool)
        banned = torch.tensor([PAD, START, UNKNOWN] + [END] * (t == 0))
        p = scores.index_fill(1, banned, -torch.inf).softmax(dim=1)
        one_hot = torch.eye(p.shape[1])[rollout.tokens[rows, t]]
        expected = (reward - baseline[:, t, None])[rows] * (p - one_hot) * running[rows, t, None]
        torch.testing.assert_close(found, expected / 32)


def test_the_baseline_and_the_decoder_send_each_other_no_gradient(make):
    task, batch = make(RlTask, RlSettings())
    torch.nn.init.normal_(task.baseline.regression.weight)
    rollout, reward = task.trained.roll_out(task.model.read(batch.inputs), 1), torch.rand(16, 1)
    baseline, error = task.baseline(rollout, reward)
    loss = policy_gradient(rollout, reward, baseline)
    assert gradient(error, task.baseline).any()
    assert not gradient(error, task.model).any()
    assert gradient(loss, task.model).any()
    assert not gradient(loss, task.baseline).any()
    torch.testing.assert_close(error, (baseline - reward)[rollout.mask].square().mean())
    assert [group.get("lr") for group in task.parameter_groups()] == [None, 1e-3]


@pytest.mark.parametrize("baseline", ["learned", "greedy", "leave_one_out"])
def test_the_mixed_loss_takes_its_xe_term_from_the_references(make, baseline):
    task, batch = make(RlTask, RlSettings(gamma=0.7, baseline=baseline))
    torch.nn.init.constant_(task.baseline.regression.bias, 0.3)
    model = task.trained
    loss, figures = task.loss(batch)

    def rewards(samples, count):
        texts = [each.caption for each in samples], [each.ended for each in samples]
        values = task.reward(np.repeat(batch.ids, count).tolist(), *texts).values
        return torch.tensor(values).float().view(-1, count)

    torch.manual_seed(0)
    memory = model.encode(batch.inputs)
    rollout = model.roll_out(memory, 4)
    reward = rewards([each for own in rollout.samples(model.tokenizer) for each in own], 4)
    b = {
        "learned": 0.3,
        "greedy": rewards(model.greedy(memory), 1),
        "leave_one_out": reward @ (1 - torch.eye(4)) / 3,
    }[baseline]
    rl = -((reward - b).flatten() * rollout.log_probs.sum(dim=1)).mean()
    expected = 0.3 * cross_entropy(model, memory, batch.captions) + 0.7 * rl
    torch.testing.assert_close(gradient(loss, task.model), gradient(expected, task.model))
    assert figures["reward"] == pytest.approx(reward.mean().item())


def test_the_kl_term_is_zero_at_the_start_and_then_pulls_back(make):
    task, batch = make(RlTask, RlSettings(gamma=1, kl=1000))
    bias = task.model.output_bias
    word = task.trained.tokenizer.tokens.index("red")
    at_start = task.loss(batch)[1]["kl"]
    bias.data[word] += 2
    moved = bias.detach().clone()
    loss, figures = task.loss(batch)
    assert at_start < 0.01 < 0.1 < figures["kl"]
    assert torch.autograd.grad(loss, bias)[0].argmax() == word
    assert bias.equal(moved)


def test_leave_one_out():
    reward = torch.tensor([1.0, 2, 6, 0, 0, 4])[:, None]
    assert leave_one_out(reward, 3)[:, 0].tolist() == [4, 3.5, 1.5, 2, 2, 0]
    with pytest.raises(ValidationError, match="2 or more"):
        RlSettings(baseline="leave_one_out", captions_per_video=1)


def test_the_greedy_baseline_leaves_dropout_on(make):
    task, batch = make(RlTask, RlSettings(baseline="greedy"))
    task.trainable.train()
    task.loss(batch)
    assert task.model.dropout.training


def test_a_reward_does_not_depend_on_the_batch(make):
    task, batch = make(RlTask, RlSettings())
    captions = [task.batches.data.references[id][0] for id in batch.ids]
    alone = task.reward(batch.ids[:1], captions[:1], [True]).values[0]
    assert 0 < alone == pytest.approx(task.reward(batch.ids, captions, [True] * 16).values[0])


def test_an_automatic_penalty_is_the_starting_models_validation_score(make):
    plain, batch = make(RlTask, RlSettings())
    unpenalised, figures = plain.validate(), plain.loss(batch)[1]
    task, batch = make(RlTask, RlSettings(entailment={"penalty": "auto"}), DislikesRed())
    scores, penalised = task.validate(), task.loss(batch)[1]
    size = scores["penalty"]
    assert size == unpenalised["val_reward"] > 0
    assert scores[task.monitor] == pytest.approx(size - size * scores["val_penalised"])
    assert 0 < penalised["penalised"] < 1
    assert penalised["reward"] == pytest.approx(figures["reward"] - size * penalised["penalised"])


def test_a_penalty_without_a_judge_is_refused(make):
    with pytest.raises(VidcapError, match="needs a classifier"):
        make(RlTask, RlSettings(entailment={}))


@pytest.mark.parametrize("smoothing", [0, 0.2])
def test_cross_entropy_sums_over_tokens_and_averages_over_captions(make, smoothing):
    task, batch = make(XeTask, XeSettings(label_smoothing=smoothing))
    model, encode = task.model, task.trained.tokenizer.encode
    captions = pack([[[*encode(each), END] for each in own] for own in batch.captions])
    log_probs = model.logits(model(model.read(batch.inputs), captions)).log_softmax(dim=1)
    right = log_probs.gather(1, captions.targets[:, None]).sum()
    total = -(1 - smoothing) * right - smoothing * log_probs.mean(dim=1).sum()
    count = sum(len(task.batches.data.references[id]) for id in batch.ids)
    torch.testing.assert_close(task.loss(batch)[0], total / count)
