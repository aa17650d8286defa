import errno
import io
import math
import shutil
from contextlib import nullcontext
from pathlib import Path
from signal import SIGKILL, SIGTERM
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn.utils.rnn import pack_sequence, unpack_sequence

from tests.entities.world import CPU, ENTITIES, SETTINGS, World, signalled
from tests.loop.processes import exit_code
from vidcap.config.entities import TaggerSettings
from vidcap.entities.evaluate import write_tagger_table
from vidcap.entities.labels import Mined
from vidcap.entities.out_of_fold import split_groups
from vidcap.entities.scores import EntityScores, write_scores
from vidcap.entities.tagger import Tagger, load_tagger, tag_split
from vidcap.entities.training import Batch, TaggerTask, class_weights
from vidcap.errors import VidcapError
from vidcap.features.file import FeatureFile, write_features
from vidcap.files.formats import read_tsv
from vidcap.loop import devices
from vidcap.loop.masked import pad
from vidcap.loop.weights import load_weights


@pytest.fixture
def world(tmp_path):
    return World(tmp_path).create()


def all_scores(path):
    scores = EntityScores(path)
    return {video: scores.read(video).tolist() for video in scores.ids}


def two_class_task(device):
    train = SimpleNamespace(features=SimpleNamespace(width=3))
    task = TaggerTask(train, None, {"common": 50, "rare": 10}, SETTINGS, device)
    batch = Batch(pad([np.ones((2, 3), np.float32)]), torch.tensor([[True, False]]))
    return task, batch.to(device)


def test_it_has_the_papers_size():
    tagger = Tagger(TaggerSettings(), 1024, [str(index) for index in range(4383)])
    assert sum(weight.numel() for weight in tagger.parameters()) == 923_008


def test_it_equals_the_network_with_one_packed_bidirectional_gru():
    torch.manual_seed(0)
    tagger = Tagger(SETTINGS, 5, ENTITIES).eval()
    gru = nn.GRU(16, 16, bidirectional=True)
    backwards = {f"{name}_reverse": value for name, value in tagger.backwards.state_dict().items()}
    gru.load_state_dict(tagger.forwards.state_dict() | backwards)
    videos = [torch.randn(length, 5) for length in (6, 3, 1)]
    states = unpack_sequence(gru(pack_sequence([tagger.project(rows) for rows in videos]))[0])
    expected = [tagger.output(tagger.merge(rows).mean(0)).sigmoid() for rows in states]
    torch.testing.assert_close(
        tagger(pad([rows.numpy() for rows in videos])), torch.stack(expected)
    )


def test_class_weights_are_linear_in_the_count():
    assert class_weights([100, 70, 10], TaggerSettings().rarest_weight).tolist() == [1, 4, 10]
    assert class_weights([7, 7], 10).tolist() == [1, 1]


def test_a_class_weight_scales_the_absent_term_too():
    task, batch = two_class_task(CPU)
    nn.init.zeros_(task.model.output.weight)
    assert task.loss(batch)[0].item() == pytest.approx((1 + 10) / 2 * math.log(2))


def test_the_loss_stays_on_its_device():
    task, batch = two_class_task(torch.device("meta"))
    assert task.loss(batch)[0].is_meta


def test_it_learns_and_its_folder_is_all_that_scoring_needs(world):
    trained = world.train("tagger", SETTINGS.model_copy(update={"epochs": 15}))
    folder, scores = shutil.move(trained, world.folder / "moved"), world.folder / "scores.h5"
    tag_split(folder, world.features("val"), scores, CPU)
    table, mined = world.folder / "table.tsv", {"val": world.mined("val")}
    write_tagger_table(
        {"val": {1: scores}}, mined, world.mined("train"), world.vocabulary, 0.3, table
    )
    baseline, tagger = (float(row["F1"]) for row in read_tsv(table))
    assert baseline < 60 and tagger > 90
    best = max(float(row["val_F1"]) for row in read_tsv(folder / "history.tsv"))
    assert tagger == pytest.approx(best, abs=0.01)
    alone = load_tagger(folder)(pad([FeatureFile(world.features("val")[0]).read("val3")]))
    np.testing.assert_allclose(alone[0], EntityScores(scores).read("val3"), atol=1e-6)


def test_the_table_by_hand(tmp_path):
    # The two commonest give the best training F1: 8/11 for one, 14/16 for two, 16/20 for three.
    train = {"a": ["x", "y"], "b": ["x", "y"], "c": ["x", "y"], "d": ["x", "z"]}
    val = {"e": ["x", "unknown"], "f": ["x", "y", "z"], "featureless": ["x"]}
    mined = {split: tmp_path / f"{split}.json" for split in ("train", "val", "test")}
    for path, entities in zip(mined.values(), [train, val, {}], strict=True):
        Mined(entities, {}).save(path)
    vocabulary, scores, table = (tmp_path / name for name in ("v.tsv", "scores.h5", "table.tsv"))
    vocabulary.write_text("entity\tvideos\nx\t4\ny\t3\nz\t1\n")
    write_scores(scores, "xyz", [("e", [0.9, 0.2, 0.1]), ("f", [0.1, 0.29, 0.31])])
    files = {"val": {7: scores}, "test": {7: scores}}
    write_tagger_table(files, mined, mined["train"], vocabulary, 0.3, table)
    assert [line.split("\t") for line in table.read_text().splitlines()] == [
        ["system", "split", "seed", "videos", "precision", "recall", "F1", "video_F1"],
        ["commonest", "val", "NA", "2", "75.0", "75.0", "75.0", "73.33"],
        ["tagger", "val", "7", "2", "100.0", "50.0", "66.67", "75.0"],
    ]


def test_validation_captions_reach_no_label_that_training_uses(world):
    one_epoch = SETTINGS.model_copy(update={"epochs": 1})
    first = world.train("first", one_epoch)
    Mined({f"val{index}": ["zebra", "dog"] for index in range(24)}, {}).save(world.mined("val"))
    second = world.train("second", one_epoch)
    assert sorted(load_tagger(second).entities) == list(ENTITIES)
    weights = [load_weights(folder / "weights.safetensors") for folder in (first, second)]
    torch.testing.assert_close(*weights, rtol=0, atol=0)


def test_an_empty_split_gets_an_empty_file_and_a_wrong_width_a_message(world):
    folder, features, scores = world.train("tagger"), world.features("val"), world.folder / "s.h5"
    write_features(features[0], [])
    tag_split(folder, features, scores, CPU)
    assert EntityScores(scores).ids == () and len(EntityScores(scores).entities) == 6
    with pytest.raises(VidcapError, match=r"No video has both features in .*val\.h5"):
        world.train("other")
    write_features(features[0], [("val0", np.ones((2, 9)), np.arange(2))])
    for stage in (lambda: tag_split(folder, features, scores, CPU), lambda: world.train("other")):
        with pytest.raises(VidcapError, match=r"val\.h5: the features are 9 wide.* 6"):
            stage()


def test_scores_name_a_missing_video_and_a_damaged_file(tmp_path):
    path, row = tmp_path / "scores.h5", np.array([0.125, 0.75], np.float32)
    write_scores(path, ["a", "é"], [("video", row)])
    whole = path.read_bytes()
    with pytest.raises(VidcapError, match='no scores for "other"'):
        EntityScores(path).read("other")
    for index, data in enumerate([whole[:-50], whole.replace(row.tobytes(), bytes(8))]):
        (tmp_path / f"{index}.h5").write_bytes(data)
        with pytest.raises(VidcapError, match=r"\.h5 is damaged"):
            EntityScores(tmp_path / f"{index}.h5").read("video")


def test_a_full_disk_leaves_no_scores(tmp_path, monkeypatch):
    class Small(io.FileIO):
        def write(self, data):
            if self.tell() + len(data) > 20_000:
                raise OSError(errno.ENOSPC, "No space left on device")
            return super().write(data)

    monkeypatch.setattr(Path, "open", lambda path, mode: Small(path, "w+"))
    with pytest.raises(VidcapError, match="the disk is full"):
        write_scores(tmp_path / "s.h5", "x" * 500, [(str(i), np.ones(500)) for i in range(50)])
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("number", [SIGKILL, SIGTERM])
def test_an_interrupted_tagger_ends_the_same(world, number):
    assert exit_code(signalled, world.train, "stopped", number, 5) in (-SIGKILL, 128 + SIGTERM)
    assert (world.folder / "stopped" / "resume.safetensors").exists()
    resumed, whole = (world.train(name) / "weights.safetensors" for name in ("stopped", "whole"))
    assert resumed.read_bytes() == whole.read_bytes()


def test_a_videos_out_of_fold_scores_owe_nothing_to_its_groups_captions(world):
    one_epoch = SETTINGS.model_copy(update={"epochs": 1})
    before = all_scores(world.out_of_fold("before", one_epoch))
    mined = Mined.load(world.mined("train"))
    group = [video for video, name in mined.groups.items() if name == "group0"]
    mined.entities.update(dict.fromkeys(group, ENTITIES))
    mined.save(world.mined("train"))
    after = all_scores(world.out_of_fold("after", one_epoch))
    unchanged = {video for video in mined.entities if before[video] == after[video]}
    assert set(group) <= unchanged and len(unchanged) == 96 / 3


def test_out_of_fold_scoring_resumes_in_the_fold_where_it_was_killed(world, monkeypatch):
    whole = all_scores(world.out_of_fold("whole"))
    assert exit_code(signalled, world.out_of_fold, "stopped", SIGKILL, 10) == -SIGKILL
    loss, steps = TaggerTask.loss, []
    monkeypatch.setattr(TaggerTask, "loss", lambda *both: steps.append(1) or loss(*both))
    assert all_scores(world.out_of_fold("stopped")) == whole
    assert len(steps) == 18 - 8
    assert not list((world.folder / "stopped").iterdir())


def test_folds_are_even_and_no_more_than_the_recordings(world):
    groups = {str(index): "big" if index < 4 else str(index) for index in range(12)}
    folds = split_groups(groups, 3, seed=0)
    assert [len(fold) for fold in folds] == [4, 4, 4] and ["0", "1", "2", "3"] in folds
    with pytest.raises(VidcapError, match=r"folds setting is 25.* 24 recordings"):
        world.out_of_fold("folds", SETTINGS.model_copy(update={"folds": 25}))


def test_mixed_precision_keeps_recurrent_layers_out_of_float16(monkeypatch):
    gru = torch.nn.GRU.forward

    def as_cudnn(self, rows):
        """Under any autocast it works in float16, and so do the gradients that pass through it."""
        if not torch.is_autocast_enabled("cpu"):
            return gru(self, rows)
        with torch.autocast("cpu", enabled=False):
            return gru(self, rows.half().float())[0].half().float(), None

    monkeypatch.setattr(torch.nn.GRU, "forward", as_cudnn)
    monkeypatch.setattr(devices, "trains_in_bfloat16", lambda device: True)
    torch.manual_seed(0)
    tagger = Tagger(TaggerSettings(hidden=16), 8, ["a", "b"]).eval()
    features = pad(list(torch.randn(4, 6, 8).numpy()))

    def gradient(precision):
        with precision:
            logits = tagger.logits(features)
        loss = 1e-5 * logits.float().mean()  # As a mean over thousands of entities is.
        return torch.autograd.grad(loss, tagger.forwards.weight_hh_l0)[0], logits.dtype

    exact, _ = gradient(nullcontext())
    plain, _ = gradient(torch.autocast("cpu", torch.bfloat16))
    ours, dtype = gradient(devices.mixed_precision(tagger, torch.device("cpu")))
    assert (plain - exact).norm() > 0.2 * exact.norm()
    assert (ours - exact).norm() < 0.02 * exact.norm()
    assert dtype == torch.bfloat16
