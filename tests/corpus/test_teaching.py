"""Which clips a teacher captions, and where they go."""

from vidcap.corpus.clips import Clip, Corpus
from vidcap.corpus.teaching import for_teacher, taught


def unlabelled(*names):
    return [Clip(name, name, "unlabelled", (), name) for name in names]


def splits(*clips):
    corpus = for_teacher(Corpus(clips))
    return {c.id: c.split for c in corpus.clips}, {c.id for c in taught(corpus)}, corpus.warnings


def test_a_bare_folder_gets_a_val_split_that_further_videos_do_not_move():
    names = [f"{number}.mp4" for number in range(200)]
    (few, captioned, warnings), (many, *_) = (splits(*unlabelled(*names[:n])) for n in (100, 200))
    assert few.items() <= many.items() and captioned == few.keys()
    assert 10 < [*many.values()].count("val") < 30 and {*many.values()} == {"train", "val"}
    assert "how like the teacher" in warnings[0]
    assert sorted(splits(*unlabelled("a.mp4", "b.mp4"))[0].values()) == ["train", "val"]


def test_the_cameras_of_an_episode_stay_together():
    found, *_ = splits(
        *unlabelled(*(f"day{n}/{v}.mp4" for n in range(60) for v in ("top", "side")))
    )
    assert all(found[f"day{n}/top.mp4"] == found[f"day{n}/side.mp4"] for n in range(60))


def test_what_people_captioned_and_what_is_held_out_is_left_alone():
    found, captioned, warnings = splits(
        Clip("a", "a", "train", ("A dog.",), "a"),
        Clip("b", "b", "train", (), "b"),
        Clip("c", "c", "val", ("A cat.",), "c"),
        Clip("d", "d", "val", (), "d"),
        Clip("e", "e", "test", (), "film"),
        Clip("f", "f", "unlabelled", (), "film"),
        *unlabelled("g"),
    )
    assert (captioned, found["f"], found["g"], warnings) == ({"b", "g"}, "unlabelled", "train", ())
