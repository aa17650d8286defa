import io

import av
import numpy as np
from PIL import Image

from tests.video.synthetic import number_of, numbers, source, write_video
from vidcap.video.thumbnails import preview_mp4, thumbnails


def test_thumbnails(tmp_path):
    clip = source(write_video(tmp_path / "a.mkv", 48, options={"g": "10"}), start=1)
    stills = [Image.open(io.BytesIO(jpeg)) for jpeg in thumbnails(clip, [1, 0, 99, 1], 24)]
    assert {(still.format, still.size) for still in stills} == {("JPEG", (32, 24))}
    assert [number_of(np.array(still)) for still in stills] == [24, 12, 47, 24]
    assert len(thumbnails(clip, [99], 24)) == 1


def test_preview(tmp_path):
    path = write_video(tmp_path / "a.avi", 48, codec="ffv1", pixels="yuv444p", size=(131, 97))
    (tmp_path / "b.mp4").write_bytes(preview_mp4(source(path, 1, 2), 48))
    with av.open(tmp_path / "b.mp4") as container:
        codec = container.streams.video[0].codec_context
        assert (codec.name, codec.pix_fmt, codec.width, codec.height) == ("h264", "yuv420p", 64, 48)
    assert numbers(tmp_path / "b.mp4") == [12, 16, 20]
