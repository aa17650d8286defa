import copy
import logging
import re
import sys
from dataclasses import replace

import pytest
import torch
from pydantic import ValidationError
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from tests.loop.toy import BATCHES, CPU, SETTINGS, Toy
from vidcap.config.loop import LoopSettings
from vidcap.errors import VidcapError
from vidcap.files.formats import read_tsv
from vidcap.loop import checkpoint, progress
from vidcap.loop.fit import _Training, fit
from vidcap.loop.parallel import Processes
from vidcap.loop.run import Run
from vidcap.loop.weights import load_weights, read_tensors


@pytest.fixture
def run(tmp_path):
    return Run(tmp_path / "run", "key", 1, CPU)


def train(run, settings=SETTINGS, **toy):
    finished = []
    fit(lambda: Toy(**toy), settings, run, finish=finished.append)
    return finished[0]


def crash(run, step=8, settings=SETTINGS):
    with pytest.raises(ZeroDivisionError):
        train(run, settings, on_loss=lambda task, loss: 1 / 0 if task.steps == step else loss)


def events(run):
    return EventAccumulator(str(run.tensorboard)).Reload()


def test_it_learns_and_leaves_only_its_outputs(run):
    train(run)
    history = read_tsv(run.history)
    assert list(history[0]) == ["epoch", "steps", "seconds", "loss", "error", "half", "score"]
    assert [row["steps"] for row in history] == ["5", "10", "15", "20"]
    assert {row["half"] for row in history} == {"0.5"}
    assert float(history[-1]["loss"]) < 0.7 * float(history[0]["loss"])
    assert set(run.folder.iterdir()) == {run.weights, run.history, run.tensorboard}


def test_the_seed_decides_the_weights(run):
    files = []
    for seed in (1, 1, 2):
        train(replace(run, seed=seed))
        files.append(run.weights.read_bytes())
    assert files[0] == files[1] != files[2]


@pytest.mark.parametrize("averaging", [0, 0.8])
def test_it_stops_early_and_keeps_the_weights_that_validated_best(run, averaging):
    settings = LoopSettings(patience=2, weight_averaging=averaging)
    task = train(run, settings, scores=[1, 0, 3, 3, 2, 9])
    assert len(read_tsv(run.history)) == 5
    assert torch.equal(load_weights(run.weights)["0.weight"], task.validated[2])
    assert torch.equal(task.model[0].weight, task.validated[2])


def test_no_patience_is_used_before_min_steps(run):
    train(run, LoopSettings(patience=2, min_steps=4 * BATCHES), scores=[1] + [0] * 9)
    assert len(read_tsv(run.history)) == 5


def test_averaging_changes_what_is_validated_but_not_the_training(run):
    losses, scores = [], []
    for averaging in (0, 0.8):
        train(run, SETTINGS.model_copy(update={"weight_averaging": averaging}))
        losses.append([row["loss"] for row in read_tsv(run.history)])
        scores.append([row["score"] for row in read_tsv(run.history)])
    assert losses[0] == losses[1]
    assert scores[0] != scores[1]


def test_validation_has_no_dropout_or_gradients_and_training_has_both(run):
    def modes(task):
        return task.model.training, torch.is_grad_enabled()

    training, validation = set(), set()
    train(
        run,
        on_loss=lambda task, loss: training.add(modes(task)) or loss,
        on_validate=lambda task: validation.add(modes(task)),
    )
    assert (training, validation) == ({(True, True)}, {(False, False)})


def test_events_can_be_read_during_training_and_are_not_repeated_by_a_resume(run):
    crash(run, step=12)
    assert [event.step for event in events(run).Scalars("loss")] == [5, 10]
    assert train(run).steps == 10
    scores = events(run).Scalars("score")
    assert [event.step for event in scores] == [5, 10, 15, 20]
    assert scores[-1].value == pytest.approx(float(read_tsv(run.history)[-1]["score"]), abs=1e-5)


@pytest.mark.parametrize(
    ("change", "settings"),
    [
        ({"key": "other"}, SETTINGS),
        ({"seed": 2}, SETTINGS),
        ({}, SETTINGS.model_copy(update={"learning_rate": 0.01})),
    ],
)
def test_it_never_resumes_another_training(run, change, settings):
    crash(run)
    assert train(replace(run, **change), settings).steps == 4 * BATCHES


@pytest.mark.parametrize("harm", [lambda data: data[:-9], lambda data: data[:-9] + b"different"])
def test_a_damaged_checkpoint_is_named(run, harm):
    crash(run)
    run.resume.write_bytes(harm(run.resume.read_bytes()))
    with pytest.raises(VidcapError, match=r"resume\.safetensors is damaged.*Delete it"):
        train(run)


def test_a_nan_loss_stops_and_keeps_the_best_weights(run):
    tasks = []

    def spoil(task, loss):
        tasks.append(task)
        return loss * torch.nan if task.steps == 13 else loss

    with pytest.raises(VidcapError, match=r"NaN.* epoch 3.*epoch 1.*last_good\.safetensors"):
        train(run, scores=[2, 1], on_loss=spoil)
    assert torch.equal(load_weights(run.last_good)["0.weight"], tasks[0].validated[0])
    assert not run.weights.exists()
    train(run)
    assert not run.last_good.exists()


def test_a_nan_gradient_in_the_first_epoch_keeps_the_weights_from_before_it(run):
    before = []

    def spoil(task, loss):
        before.append(copy.deepcopy(task.model.state_dict()))
        return loss + (0 * loss).sqrt() if task.steps == 3 else loss  # The loss stays finite.

    with pytest.raises(VidcapError, match="NaN"):
        train(run, on_loss=spoil)
    torch.testing.assert_close(load_weights(run.last_good), dict(before[2]), rtol=0, atol=0)


def test_a_nan_score_stops(run):
    with pytest.raises(VidcapError, match="validation score became NaN"):
        train(run, scores=[1, float("nan")])


def test_a_step_never_reads_a_value_back_from_the_device(run):
    meta = torch.device("meta")  # Its tensors have no values, so reading one raises.
    training = _Training(Toy(), SETTINGS, replace(run, device=meta), Processes())
    for _ in range(2):
        training.step(iter([training.task.load([0, 1]).to(meta)]), BATCHES)
    assert training.state.sums["loss"].device == meta


def test_progress_is_plain_lines_in_a_log_and_a_bar_on_a_terminal(run, monkeypatch, caplog, capsys):
    caplog.set_level(logging.INFO)
    train(run)
    assert "left" not in caplog.text
    monkeypatch.setattr(progress, "LOG_SECONDS", 0)
    train(run)
    assert re.search(r"epoch 1\.2 of 4, score -[\d.]+, at most \d\d:\d\d left", caplog.text)
    assert "\r" not in capsys.readouterr().err
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    train(run)
    assert re.search(r"\r100%.*epoch 4\.0 of 4", capsys.readouterr().err)


def test_inverse_sqrt_needs_a_warm_up():
    with pytest.raises(ValidationError, match="warmup_steps"):
        LoopSettings(schedule="inverse_sqrt")


class Plain(Toy):
    """Without dropout, in `batches` batches."""

    def __init__(self, batches):
        super().__init__()
        self.model[1].p, self.batches = 0, batches

    def plan_epoch(self, rng):
        return rng.permutation(36).reshape(self.batches, -1).tolist()


def test_accumulated_batches_make_the_step_of_one_large_batch(run):
    found = []
    for accumulate in (1, 3):
        settings = SETTINGS.model_copy(update={"accumulate": accumulate})
        fit(lambda: Plain(4 * accumulate), settings, run)  # noqa: B023
        history = [[float(row["steps"]), float(row["loss"])] for row in read_tsv(run.history)]
        found.append((load_weights(run.weights), history))
    torch.testing.assert_close(*found, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("step", [1, 4, 8, 10])
def test_a_crash_within_an_accumulated_step_resumes_exactly(run, step):
    settings = SETTINGS.model_copy(update={"accumulate": 2, "validate_start": True})
    train(run, settings)
    whole, history = run.weights.read_bytes(), read_tsv(run.history)
    assert [row["steps"] for row in history] == ["0", "3", "6", "9", "12"]
    crash(replace(run, save_seconds=0), step, settings)
    assert train(run, settings).steps == 4 * BATCHES - {1: 0, 4: 2, 8: 7, 10: 9}[step]
    assert run.weights.read_bytes() == whole
    assert [row["loss"] for row in read_tsv(run.history)] == [row["loss"] for row in history]


@pytest.mark.parametrize(("scores", "kept"), [([5, 4, 5], 0), ([5, 6, 4, 4], 1)])
def test_the_start_is_kept_unless_an_epoch_beats_it(run, scores, kept):
    task = train(run, LoopSettings(patience=2, validate_start=True), scores=scores)
    history = read_tsv(run.history)
    assert [int(row["epoch"]) for row in history] == list(range(len(scores)))
    assert (history[0]["steps"], history[0]["loss"]) == ("0", "NA")
    assert history[-1]["best_epoch"] == str(kept)
    assert torch.equal(load_weights(run.weights)["0.weight"], task.validated[kept])
    assert not torch.equal(task.validated[0], task.validated[1])


def test_frozen_parameters_are_in_the_weights_but_cost_no_checkpoint(run):
    def frozen(**toy):
        task = Toy(**toy)
        task.model.register_parameter("base", torch.nn.Parameter(torch.rand(999), False))
        return task

    with pytest.raises(ZeroDivisionError):
        fit(lambda: frozen(on_loss=lambda task, loss: loss + 1 / (task.steps - 8)), SETTINGS, run)
    saved, _ = read_tensors(run.resume, checkpoint._RESUME)
    assert all(tensor.shape != (999,) for tensor in saved.values())
    fit(frozen, SETTINGS, run)
    torch.manual_seed(run.seed)
    assert torch.equal(load_weights(run.weights)["base"], frozen().model.base)


def test_settings_added_since_the_first_release_leave_its_digests_alone():
    assert list(LoopSettings().model_dump())[-1] == "min_steps"
    assert LoopSettings(accumulate=2).model_dump()["accumulate"] == 2


@pytest.mark.parametrize("moment", ["on_loss", "on_validate"])
def test_a_full_gpu_is_answered_with_the_settings_to_change(run, moment):
    def fill(*_):
        raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB. GPU 0 has")

    with pytest.raises(VidcapError, match=r"out of memory.*2\.00 GiB.*batch_videos.*accumulate"):
        train(run, **{moment: fill})
