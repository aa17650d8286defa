from collections import Counter

import pytest

from tests.corpus.files import captions, delimited, read, splits, write
from vidcap.config.annotations import FORMATS
from vidcap.corpus.read import read_corpus
from vidcap.errors import VidcapError
from vidcap.video.locate import locate_videos

MSVD_SIZES = {"train": 1200, "val": 100, "test": 670}
MSRVTT_SIZES = {"train": 6513, "val": 497, "test": 2990}
NAMES = [f"{n:011d}_{n % 7}_30" for n in range(1970)]
RAW_HEADER = ("VideoID", "Start", "End", "WorkerID", "Source", "Language", "Description")


def sizes(corpus):
    return Counter(splits(corpus).values())


def raw_csv(names):
    said = (("English", "A dog,\nrunning."), ("German", "Ein Hund."))
    rows = [(*name.rsplit("_", 2), 1, "clean", *each) for name in names for each in said]
    return delimited([RAW_HEADER, *rows])


def descriptions(names):
    return "# Descriptions\n#\n\n" + "".join(f"{name} A dog runs.\n" for name in names)


SENTS = "".join(f"vid{n}\ta dog runs\n" for n in range(1, 1971))
MAPPING = "".join(f"{name} vid{n}\r\n" for n, name in enumerate(NAMES, 1))
MSVD_FORMS = {
    "raw": {"a.csv": raw_csv(NAMES[::-1])},
    "descriptions": {"a.txt": descriptions(NAMES[::-1])},
    "sents and mapping": {"a.txt": SENTS, "b.txt": MAPPING},
    "sents with commas": {"a.txt": SENTS.replace("\t", ","), "b.txt": MAPPING},
    "sents and lists": {"a.txt": SENTS, "names.txt": "\n".join(NAMES)},
    "unreleased clips": {"a.csv": raw_csv([*NAMES, "unreleased1_1_2"]), "b.txt": MAPPING},
    "all": {"a.csv": raw_csv(NAMES), "b.txt": descriptions(NAMES), "c.txt": SENTS},
}


@pytest.mark.parametrize("form", MSVD_FORMS)
def test_msvd_forms_agree(tmp_path, form):
    corpus = read_corpus([write(tmp_path / name, text) for name, text in MSVD_FORMS[form].items()])
    assert [clip.id for clip in corpus.clips] == NAMES
    assert list(splits(corpus).values()) == list(Counter(MSVD_SIZES).elements())
    assert {(len(clip.captions), clip.start, clip.end) for clip in corpus.clips} == {
        (1, None, None)
    }
    assert (corpus.aliases["vid1301"], corpus.clips[5].group) == (NAMES[1300], "00000000005")
    assert not corpus.warnings


def test_msvd_numbers_without_names(tmp_path):
    corpus = read(tmp_path / "a.txt", SENTS)
    assert sizes(corpus) == MSVD_SIZES
    assert "Add youtube_mapping.txt" in corpus.warnings[0]
    write(tmp_path / "b.csv", raw_csv(NAMES[:5]))
    with pytest.raises(VidcapError, match="nothing tells which clip vid1 is"):
        read_corpus([tmp_path])


def test_a_format_setting_overrides_detection(tmp_path):
    file = write(tmp_path / "a.txt", "".join(SENTS.splitlines(True)[:99]))
    assert sizes(read_corpus([file])) == {"train": 99}
    assert any("format: table" in warning for warning in read_corpus([file]).warnings)
    assert len(sizes(read_corpus([file], FORMATS.validate("table")))) == 3


def test_msrvtt_times_are_no_segments(tmp_path):
    video = {"video_id": "video1", "url": "u", "start time": 5, "end time": 9, "category": 1}
    video["split"] = "validate"
    official = {"videos": [video], "sentences": [{"video_id": "video1", "caption": "a dog"}]}
    [clip] = read(tmp_path / "a.json", official).clips
    assert (clip.split, clip.captions, clip.group, clip.start) == ("val", ("a dog",), "u", None)
    assert read(tmp_path / "a.json", [{**video, "caption": ["a dog"]}]).clips[0].start is None
    official["sentences"].append({"video_id": "video2", "caption": "a cat"})
    with pytest.raises(VidcapError, match='"video2" has sentences'):
        read(tmp_path / "a.json", official)


def coco(ids):
    annotations = [{"image_id": id, "caption": "a dog"} for id in ids]
    return {"images": [{"id": id} for id in ids], "annotations": annotations}


def test_coco_layout_of_msrvtt_splits_by_id(tmp_path):
    assert (
        sizes(read(tmp_path / "a.json", coco([f"video{n}" for n in range(10_000)]))) == MSRVTT_SIZES
    )
    edges = coco(["video6512", "video6513", "video7009", "video7010"])
    assert list(splits(read(tmp_path / "MSR_VTT.json", edges)).values()) == [
        "train",
        "val",
        "val",
        "test",
    ]
    assert len(sizes(read(tmp_path / "a.json", coco([f"video{n}" for n in range(99)])))) == 3


def test_coco_captions(tmp_path):
    content = {**coco([1]), "images": [{"id": 1, "file_name": "a.mp4"}]}
    corpus = read(tmp_path / "captions_val2014.json", content)
    assert (captions(corpus), splits(corpus)) == ({"a": ["a dog"]}, {"a": "val"})
    assert corpus.aliases["1"] == "a"
    with pytest.raises(VidcapError, match='"2" has annotations'):
        read(tmp_path / "a.json", {**coco([2]), "images": content["images"]})


def test_vatex_has_a_file_for_each_split(tmp_path):
    said = {"enCap": ["a dog"], "chCap": ["狗"]}
    for n, (name, rest) in enumerate(
        {"training": said, "validation": said, "public_test": {}}.items()
    ):
        write(
            tmp_path / f"vatex_{name}_v1.0.json",
            [{"videoID": f"abcde_fghi{n}_000001_000011", **rest}],
        )
    assert [(c.split, c.captions, c.group, c.start) for c in read_corpus([tmp_path]).clips] == [
        ("train", ("a dog",), "abcde_fghi0", None),
        ("val", ("a dog",), "abcde_fghi1", None),
        ("test", (), "abcde_fghi2", None),
    ]


@pytest.mark.parametrize(
    ("name", "expected", "count"),
    [
        ("msrvtt", MSRVTT_SIZES, 200_000),
        ("msrvtt800", {"train": 600, "val": 60, "test": 140}, 16_000),
        ("msvd", MSVD_SIZES, 80_827),
        ("vatex", {"val": 1500, "test": 5}, 15_050),
    ],
)
def test_real_folders(real_data, name, expected, count):
    ratings = real_data / "msvd" / "MSVD-Eval.json"  # No part of the dataset.
    files = [each for each in (real_data / name).iterdir() if each != ratings]
    corpus = read_corpus(sorted(files) if name == "msvd" else [real_data / name])
    assert (sizes(corpus), corpus.warnings) == (expected, ())
    assert sum(len(clip.captions) for clip in corpus.clips) == count
    if name == "msvd":
        assert len(locate_videos(corpus.clips, real_data / name / "videos").paths) == 28


def test_real_msvd_names_alone_give_the_standard_split(real_data, tmp_path):
    folder = real_data / "msvd"
    standard = {n: s for s in MSVD_SIZES for n in (folder / f"{s}_list.txt").read_text().split()}
    mapping = dict(line.split()[::-1] for line in (folder / "youtube_mapping.txt").open())
    whole = read(tmp_path / "a.txt", descriptions(standard))
    assert (splits(whole), whole.aliases) == (standard, mapping)
    part = dict(list(standard.items())[1100:])
    assert splits(read(tmp_path / "a.txt", descriptions(part))) == part
    more = read(tmp_path / "a.csv", raw_csv([*standard, "Aunreleased_1_2"]))
    assert standard.items() < splits(more).items()
    assert "MSVD released 1970" in more.warnings[0]
    assert sizes(read_corpus([folder / "video_corpus_val.csv"])) == {"val": 100}
