import copy
import threading

import numpy as np
import pytest
import torch
from safetensors.torch import save_file
from torch import nn

from tests.loop.toy import CPU, Toy
from vidcap.config.loop import LoopSettings
from vidcap.errors import VidcapError
from vidcap.loop.devices import flushed_denormals, prefetched
from vidcap.loop.masked import pad
from vidcap.loop.optimizer import Adam, MovingAverage, rate_factor
from vidcap.loop.weights import load_weights, save_weights


def test_adam_matches_pytorchs_adamw_with_each_group_clipped_by_itself():
    torch.manual_seed(0)
    ours = nn.Sequential(nn.Linear(3, 5), nn.Linear(5, 2))
    theirs, data = copy.deepcopy(ours), torch.randn(6, 3)

    def groups(model):
        return [{"params": model[0].parameters()}, {"params": model[1].parameters(), "lr": 0.2}]

    settings = LoopSettings(learning_rate=0.02, weight_decay=0.1, clip_norm=0.5)
    adam = Adam(groups(ours), settings, CPU)
    reference = torch.optim.AdamW(groups(theirs), lr=0.02, weight_decay=0.1)
    for group in reference.param_groups:
        group["lr"] *= 0.5
    for _ in range(8):
        ours(data).square().sum().backward()
        adam.update(0, factor=0.5)
        reference.zero_grad()
        theirs(data).square().sum().backward()
        for layer in theirs:
            nn.utils.clip_grad_norm_(layer.parameters(), 0.5)
        reference.step()
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict())


def test_after_a_nan_no_step_changes_the_weights():
    model = nn.Linear(2, 1)
    before = copy.deepcopy(model.state_dict())
    adam = Adam([{"params": model.parameters()}], LoopSettings(weight_decay=0.1), CPU)
    for value in (torch.nan, 1):
        model(torch.ones(2) * value).sum().backward()
        adam.update(0, factor=1)
    assert adam.diverged
    torch.testing.assert_close(model.state_dict(), before, rtol=0, atol=0)


@pytest.mark.parametrize(
    ("schedule", "factors"),
    [("constant", [0.25, 1, 1]), ("inverse_sqrt", [0.25, 1, 0.5]), ("cosine", [0.25, 0.5, 0])],
)
def test_schedules(schedule, factors):
    settings = LoopSettings(schedule=schedule, warmup_steps=4)
    found = [rate_factor(settings, step, done) for step, done in [(1, 0), (4, 0.5), (16, 1)]]
    assert found == pytest.approx(factors)


def test_the_moving_average_forgets_the_start_and_gives_the_weights_back():
    model = nn.Linear(1, 1, bias=False)
    average = MovingAverage(model, decay=0.5)
    for step, value in enumerate([7, 14, 21], start=1):
        nn.init.constant_(model.weight, value)
        average.update(step)
    with average.applied():
        assert model.weight.item() == pytest.approx((7 + 2 * 14 + 4 * 21) / 7)
    assert model.weight.item() == 21


def test_prefetching_keeps_the_order_and_passes_errors_on():
    loaded = list(prefetched(lambda plan: (plan, threading.get_ident()), range(9), ahead=3))
    assert [plan for plan, _ in loaded] == list(range(9))
    assert threading.get_ident() not in {thread for _, thread in loaded}
    with pytest.raises(ZeroDivisionError):
        list(prefetched(lambda plan: 1 / plan, [1, 0, 1], ahead=3))


def test_flushing_denormals_nests_and_ends():
    small = torch.tensor(1e-37)
    with flushed_denormals():
        outer = (small / 100).item()
        with flushed_denormals():
            pass
        assert (small / 100).item() == outer
    assert (small / 100).item() > 0


def test_padding():
    batch = pad([np.full((1, 2), 3, np.float32), np.ones((3, 2), np.float32)])
    assert batch.mask.tolist() == [[True, False, False], [True, True, True]]
    assert batch.values[0].tolist() == [[3, 3], [0, 0], [0, 0]]
    assert batch.select(torch.tensor([1, 0, 0])).mean().tolist() == [[1, 1], [3, 3], [3, 3]]
    assert batch.to(torch.device("meta")).mask.is_meta


def test_tied_weights_come_back_and_always_give_the_same_bytes(tmp_path):
    model, path, files = Toy().model, tmp_path / "weights.safetensors", set()
    for _ in range(10):
        save_weights(path, model)
        files.add(path.read_bytes())
    assert len(files) == 1
    torch.testing.assert_close(load_weights(path), dict(model.state_dict()), rtol=0, atol=0)


def test_absent_and_foreign_weights_are_named(tmp_path):
    path = tmp_path / "other.safetensors"
    with pytest.raises(VidcapError, match=r"other\.safetensors does not exist"):
        load_weights(path)
    save_file({"weight": torch.ones(1)}, path)
    with pytest.raises(VidcapError, match="not a vidcap weights file"):
        load_weights(path)
