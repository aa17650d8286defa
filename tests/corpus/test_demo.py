from collections import Counter

import av
import numpy as np

from vidcap.corpus.demo import COLOURS, DIRECTIONS, demo_clips, demo_scenes, render_demo
from vidcap.corpus.read import read_corpus


def test_rendering_is_repeatable_and_gives_the_announced_clips(tmp_path):
    contents = []
    for folder in (tmp_path / "a", tmp_path / "b"):
        render_demo(folder, 14)
        contents.append({file.name: file.read_bytes() for file in (folder / "videos").iterdir()})
    assert contents[0] == contents[1]
    assert len(contents[0]) == 14
    assert list(read_corpus([tmp_path / "a"]).clips) == demo_clips(14)


def test_captions_tell_what_the_pixels_do(tmp_path):
    render_demo(tmp_path, 12)
    for scene in demo_scenes(12):
        with av.open(tmp_path / "videos" / f"{scene.clip.id}.mp4") as video:
            frames = [frame.to_ndarray(format="rgb24") for frame in video.decode(video=0)]
        first, last = (
            np.argwhere(np.abs(frame - np.array(COLOURS[scene.colour])).max(2) < 20).mean(0)[::-1]
            for frame in (frames[0], frames[-1])
        )
        assert tuple(np.round((last - first) / 100)) == DIRECTIONS[scene.direction]
        for caption in scene.clip.captions:
            assert {scene.colour, scene.shape, scene.direction} <= set(caption.split())


def test_the_default_size():
    clips = demo_clips()
    assert Counter(clip.split for clip in clips) == {"train": 214, "val": 43, "test": 43}
    assert {len(set(clip.captions)) for clip in clips} == {4}
    assert len({caption for clip in clips for caption in clip.captions}) == 240
