"""The interface, as the author of a new describer meets it."""

import pytest

from tests.video.synthetic import number_of, scene, write_frames, write_video
from vidcap.captioning.captioner import VideoCaptioner
from vidcap.captioning.cut import Video
from vidcap.captioning.describer import Clip, Describer
from vidcap.captioning.pipeline import HELD_SECONDS, caption
from vidcap.captioning.records import Request
from vidcap.errors import VidcapError
from vidcap.systems.system import Description
from vidcap.video.source import BadVideoError, Frames


class Counter(Describer):
    """Says the numbers that two frames show."""

    def __init__(self):
        self.batches = []

    def describe(self, clips):
        self.batches.append(clips)
        return [self._one(clip) for clip in clips]

    def _one(self, clip):
        try:
            text = " ".join(str(number_of(frame.image)) for frame in clip.frames(2, 48))
        except BadVideoError as error:
            return error
        return Description(None, None, [(text, 0)], [])


def test_a_clip_gives_its_frames_and_their_times_at_the_count_and_size_asked(tmp_path):
    path = write_video(tmp_path / "a.mp4", count=72, size=(128, 96))  # 12 a second.

    def seen(clip, *asked):
        return [(time, number_of(image), image.shape) for time, image in clip.frames(*asked)]

    assert seen(Clip(path), 3, 48) == [(t, 12 * t, (48, 64, 3)) for t in (1, 3, 5)]
    assert seen(Clip(path, 2, 4), 2, 500, 2) == [(t, 24 + 12 * t, (96, 128, 3)) for t in (0.5, 1.5)]
    assert len(Clip(path, 2, 3).frames(50, 48)) == 3
    held = Frames([frame.image for frame in Clip(path).frames(6, 96, 1)], fps=1)
    assert seen(Clip(tmp_path / "gone.mp4", 9, 15, decoded=held), 2, 48, 1) == [
        (1, 12, (48, 64, 3)),
        (4, 48, (48, 64, 3)),
    ]


def test_a_class_with_only_describe_captions_files_folders_and_intervals(tmp_path):
    path = write_video(tmp_path / "a.mp4", count=48)
    (tmp_path / "b.mp4").write_text("not a video")
    captioner = VideoCaptioner(Counter())
    assert captioner.caption([path, path], end=2) == ["4 16"] * 2
    first, second, bad = captioner.stream(tmp_path, every=2)
    assert (first["caption"], second["caption"], second["start"]) == ("4 16", "28 40", 2)
    assert bad["permanent"] and bad["last"]
    with pytest.raises(VidcapError, match="takes no beam"):
        captioner.describe(path, beam=2)


def test_what_is_known_of_a_clip_reaches_the_describer_and_the_record(tmp_path):
    describer, clip = Counter(), Clip(write_video(tmp_path / "a.mp4"), text={"speech": "Hello."})
    records = caption([Video(clip)], describer, Request(every=1))
    assert [record["speech"] for record in records] == ["Hello."] * 2
    assert [each.text for batch in describer.batches for each in batch] == [clip.text] * 2


def test_videos_that_are_cut_side_by_side_keep_their_order_and_their_errors(tmp_path):
    for number in range(4):
        write_frames(
            tmp_path / f"{number}.mp4", [f for n in range(6) for f in scene(n + number, 15)]
        )
    (tmp_path / "1.mp4").write_text("not a video")
    several = Counter()
    several.decoders = 3
    records, expected = (
        [*VideoCaptioner(d).stream(tmp_path, shots=True)] for d in (several, Counter())
    )
    assert records == expected and sum(each["last"] for each in records) == 4 < len(records)


def test_a_batch_holds_few_decoded_frames_however_long_its_shots(tmp_path):
    path = write_frames(tmp_path / "a.mp4", scene(0, 240), rate=2)
    describer = Counter()
    describer.keeps = 1, 32
    *_, last = VideoCaptioner(describer).stream(path, shots=True)
    held = [sum(len(clip.decoded.images) for clip in batch) for batch in describer.batches]
    assert sum(held) == last["end"] == 120
    assert max(held) <= HELD_SECONDS * describer.batch_size + 20
