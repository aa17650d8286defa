import pytest

from vidcap.corpus.clips import Clip
from vidcap.files.digests import ContentDigests
from vidcap.video.copies import same_files


def copies(folder, *rows):
    """Each row is a clip's split, its file's bytes, and perhaps its start and end."""
    clips, files = [], {}
    for id, (split, content, *span) in zip("abcdefg", rows, strict=False):
        clips.append(Clip(id, id, split, (), id, *span))
        files[id] = folder / id
        if content is not None:
            files[id].write_bytes(content)
    return [(a.id, b.id) for a, b in same_files(clips, files, ContentDigests())]


def test_the_same_bytes_are_a_copy_under_any_name(tmp_path):
    train = [("train", b"one"), ("train", b"two"), ("train", b"six"), ("train", b"two")]
    others = [("val", b"six"), ("test", b"two"), ("unlabelled", b"one")]
    assert sorted(copies(tmp_path, *train, *others)) == [("b", "f"), ("c", "e"), ("d", "f")]


@pytest.mark.parametrize("content", [b"", None])
def test_empty_and_missing_files_are_no_copies(tmp_path, content):
    assert copies(tmp_path, ("train", content), ("test", content)) == []


@pytest.mark.parametrize(("span", "found"), [((5, 9), 0), ((4, 9), 1), ((), 1)])
def test_segments_of_one_file_are_copies_where_they_overlap(tmp_path, span, found):
    assert len(copies(tmp_path, ("train", b"x", 0, 5), ("test", b"x", *span))) == found
