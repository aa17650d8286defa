"""Lists, frames in memory and streams."""

from itertools import count, islice

import numpy as np
import pytest
import torch
from PIL import Image

import vidcap
from tests.bundle.parts import calibrated_bundle, save_array, simple_bundle
from tests.features.plugins import plugin
from tests.video.synthetic import images, write_video
from vidcap.errors import VidcapError
from vidcap.systems.ensemble import Ensemble


@pytest.fixture(scope="module")
def captioner(tmp_path_factory):
    bundle = calibrated_bundle(tmp_path_factory.mktemp("system"), plugin("Numbers"), 2)
    return vidcap.load(bundle, "cpu", trust_code=True)


@pytest.fixture(scope="module")
def videos(tmp_path_factory):
    folder = tmp_path_factory.mktemp("videos")
    return [write_video(folder / f"{n}.mp4", count=8 + 4 * n, first=40 * n) for n in range(6)]


def test_a_list_is_batched_and_gives_what_each_video_gives_alone(captioner, videos, monkeypatch):
    alone = [captioner.describe(video) for video in videos]
    assert len({each.confidence for each in alone}) == len(videos)
    sizes, describe = [], Ensemble.describe
    monkeypatch.setattr(Ensemble, "describe", lambda *a: sizes.append(len(a[1])) or describe(*a))
    together = captioner.describe(videos * 2)
    assert sizes == [1, 8, 3]
    assert [e.confidence for e in together] == pytest.approx([e.confidence for e in alone] * 2)
    assert captioner.caption(map(str, videos)) == [each.caption for each in alone]
    assert captioner.caption([]) == []
    with pytest.raises(VidcapError, match=r"gone\.mp4: the file is missing"):
        captioner.caption([videos[0], "gone.mp4"])


def test_frames_in_memory(captioner, videos):
    frames, expected = images(videos[3]), captioner.describe(videos[3])
    array = np.stack(frames)
    tensor = torch.from_numpy(array).permute(0, 3, 1, 2)
    forms = [frames, array, tensor, tensor / 255, [Image.fromarray(each) for each in frames]]
    assert [captioner.describe(form) for form in forms] == [expected] * len(forms)
    assert captioner.caption([*forms, videos[3]]) == [expected.caption] * 6
    assert captioner.caption(torch.stack([tensor, tensor])) == [expected.caption] * 2
    for wrong, message in [(frames[0], "one image"), (forms[-1][0], "one image"), (3, "no video")]:
        with pytest.raises(VidcapError, match=message):
            captioner.caption(wrong)
    with pytest.raises(VidcapError, match="are for files"):
        captioner.caption(frames, 1)


def test_a_stream_takes_folders_and_goes_on_after_a_bad_video(captioner, videos):
    bad, *records, memory = captioner.stream(["gone.mp4", videos[0].parent, images(videos[0])])
    assert "the file is missing" in bad["error"]
    assert [each["path"] for each in records] == list(map(str, videos))
    assert [each["caption"] for each in records] == captioner.caption(videos)
    assert (memory["path"], memory["caption"]) == (None, records[0]["caption"])
    assert [each["end"] for each in captioner.stream(videos[4], every=1)] == [1, 2]


def test_a_stream_reads_only_a_little_ahead(captioner, videos):
    frames, taken = np.stack(images(videos[5])), count()
    endless = (frames for _ in taken)
    assert len([*islice(captioner.stream(endless), 50)]) == 50
    assert next(taken) < 100


def test_one_bad_array_spoils_no_batch_and_confidence_needs_a_calibration(tmp_path):
    captioner = vidcap.load(simple_bundle(tmp_path), "cpu")
    for name, width in {"a": 4, "b": 5, "c": 4}.items():
        save_array(tmp_path / "arrays" / f"{name}.npy", width=width)
    records = list(captioner.stream(tmp_path / "arrays"))
    assert ["error" in each for each in records] == [False, True, False]
    assert records[0]["confidence"] is None
    with pytest.raises(VidcapError, match="no calibration"):
        next(captioner.stream(tmp_path / "arrays", min_confidence=0.5))
    with pytest.raises(VidcapError, match="no shots"):
        next(captioner.stream(tmp_path / "arrays", shots=True))


def test_a_gpus_batches_overlap_and_keep_their_order(captioner, videos, monkeypatch):
    expected = captioner.caption(videos * 5)
    monkeypatch.setattr(captioner.describer, "_on_gpu", True)
    assert captioner.caption(videos * 5) == expected and len(set(expected)) > 1
