import base64
import io
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from selenium.webdriver import Keys

from tests.report.browsing import PHONE
from tests.report.examples import (
    AWKWARD,
    caption_file,
    clip_file,
    score_file,
    scores,
    system,
    video,
)
from vidcap.entities.scores import write_scores
from vidcap.errors import VidcapError
from vidcap.files.formats import write_tsv
from vidcap.metrics.scores import JudgedClaim, Scores
from vidcap.report.curves import stages
from vidcap.report.data import BadVideo, write_data_report
from vidcap.report.gallery import GalleryInputs, gallery, word_attention
from vidcap.report.html import ReportInputs, write_report
from vidcap.systems.split import Details, save_details

IDS = ["v1", "v2", "v10"]
CAPTIONS = {"xe": ["a cat", "a dog", "a fox"], "rl": ["a cow", "a hen", ""], "constant": ["a"] * 3}


def history(path, **columns):
    rows = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    write_tsv(path, ["epoch", *columns], [{"epoch": n, **row} for n, row in enumerate(rows, 1)])
    return path


def details(caption):
    """The first word attends to the clip's start, and any other to its end."""
    words = caption.split()
    weights = [[1.0, 0, 0, 0] if index == 0 else [0, 0, 0, 1.0] for index in range(len(words))]
    return Details([(caption, 0)], words, weights, [0.2, 1.2, 2.7, 3.8])


def make_inputs(folder, ids=IDS, captions=CAPTIONS, dataset="pets"):
    first, second, *_ = captions
    cider = {first: [0.1, 0.9, 0.5], second: [0.8, 0.7, 0.6]}
    systems = {
        name: system(
            scores(cider.get(name, [0.1] * 3), ids, own, entailed=(True, True, name != first)),
            *[scores([value] * 3, ids) for value in (0.4, 0.6) if name in cider],
        )
        for name, own in captions.items()
    }
    save_details(folder / "first.json", dict(zip(ids, map(details, captions[first]), strict=True)))
    # As from a model that attends to entities: there are words, but no attention over frames.
    save_details(folder / "second.json", {id: Details([("a", 0)], ["a"]) for id in ids})
    write_scores(folder / "e.h5", [dataset, "run"], [(ids[1], np.float32([0.2, 0.9]))])
    clips = clip_file(folder / "clips.json", {id: [f"{id} seen", "b", "c", dataset] for id in ids})
    bad = [BadVideo(f"{dataset}!", "test", dataset, "the file is empty")]
    outputs = folder / "data.json", folder / "data.tsv"
    write_data_report({"test": clips}, bad, {"test": 4}, [dataset], {}, *outputs)
    gallery = GalleryInputs(
        "test",
        clips,
        {
            name: caption_file(folder / f"{n}.json", dict(zip(ids, own, strict=True)))
            for n, (name, own) in enumerate(captions.items())
        },
        {first: folder / "first.json", second: folder / "second.json"},
        folder / "e.h5",
        {id: video(folder, id) for id in ids},
    )
    files = {
        "val": score_file(folder / "val.json", {first: system(scores([0.3]))}),
        "test": score_file(folder / "test.json", systems, expected=4),
    }
    histories = {
        first: {"seed1": history(folder / "xe.tsv", loss=[9, 5], val_cider=[10, 30])},
        second: {"seed1": history(folder / "rl.tsv", loss=[0], reward=[0.4], penalised=[0.25])},
    }
    return ReportInputs(dataset, files, outputs[0], histories, gallery)


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    return make_inputs(tmp_path_factory.mktemp("inputs"))


@pytest.fixture
def show(visit, tmp_path):
    def show(inputs, phone=None):
        write_report(inputs, tmp_path / "report.html")
        return visit(tmp_path / "report.html", phone)

    return show


def test_scores_spread_curves_and_data(show, inputs):
    page = show(inputs)
    first, last = page.texts(".summary")
    assert first.startswith("The bundle to take is xe")
    assert last.startswith("No winner can be named. The test split's 3 videos are too few")
    assert "3 of its 4 videos" in page.texts("header .notice")[0]
    assert "70.00 60.0 to 80.0" in page.texts("#scores .best")
    assert page.texts(".spread .seeds")[1:] == ["50.00 ± 14.14"] * 2 + ["\N{EN DASH}"]
    assert page.texts(".spread .gap")[3] == "\N{MINUS SIGN}60.00 p = 0.250"
    page.click("#spread button[value=ROUGE-L]")
    assert page.texts(".spread .seeds")[1] == "25.00 ± 7.07"
    page.click("#spread button[value=val]")
    assert page.texts("#scores tbody th") == ["xe"]
    assert "Training samples penalised (%)" in page.texts("#training figcaption")
    assert "Validation CIDEr-D, greedy" in page.texts("#training figcaption")
    assert "Spread use the system's beam search" in page.texts("#training .lede")[0]
    assert "the file is empty" in page.texts(".bad-videos")[0]


def test_the_opening_lines_tell_of_few_training_clips_and_of_a_start_that_won(
    show, inputs, tmp_path
):
    clips = clip_file(tmp_path / "train.json", {f"t{n}": ["a cat"] for n in range(30)}, "train")
    outputs = tmp_path / "data.json", tmp_path / "data.tsv"
    write_data_report({"train": clips}, [], {"train": 30}, [], {}, *outputs)
    seeds = {
        f"seed{best}": history(tmp_path / f"{best}.tsv", reward=[None, 1], best_epoch=[0, best])
        for best in (0, 1)
    }
    page = show(ReportInputs("pets", inputs.scores, outputs[0], {"rl": seeds}))
    assert page.texts(".summary")[1].startswith("No winner can be named. With 30 training clips")
    assert "In 1 of the 2 trainings of rl, no epoch" in page.texts("header .notice")[-1]


def test_gallery_is_searched_and_sorted(show, inputs):
    page = show(inputs)
    assert page.texts(".video h3") == IDS
    assert page.texts(".video:last-child .caption")[:2] == [
        "xe a fox not entailed50.0",
        "rl (empty) entailed60.0",
    ]
    assert page.texts(".tag") == ["run 0.90", "pets 0.20"]
    for order, first in [("highest", "v2"), ("unentailed", "v10"), ("lowest", "v1")]:
        page.select("#order", order)
        assert page.texts(".video h3")[0] == first
    page.click("#systems [value=rl]")
    assert page.texts(".video h3") == ["v10", "v2", "v1"]
    for query, found in [("HEN", ["v2"]), ("seen v10", ["v10"]), ("rún", ["v2"]), ("fox", [])]:
        page.fill("#search", query)
        assert page.texts(".video h3") == found


@pytest.mark.parametrize("leave", ["reload", "back"])
def test_the_report_comes_back_as_it_was_left(show, inputs, leave):
    page = show(inputs)
    page.click("#spread button[value=ROUGE-L]")
    page.click("#training button[value=xe]")
    page.select("#order", "lowest")
    page.click("#systems [value=rl]")
    page.click("nav a", -1)
    page.fill("#search", "v1")
    page.leave_and_return(leave)
    assert (page.value("#order"), page.value("#search")) == ("lowest", "v1")
    assert page.texts(".video h3") == ["v10", "v1"]
    assert page.texts(".caption .who") == ["rl", "rl"]
    assert page.texts(".spread .name")[0] == "ROUGE-L"
    assert page.texts(".chips [aria-pressed=true]") == ["xe", "rl"]


def test_the_focus_is_never_behind_the_menu_or_the_frames(show, inputs):
    page = show(inputs, PHONE)
    page.click("#found")
    page.focus(".word", -1)
    for _ in range(12):
        page.press(Keys.TAB, shift=True)
        assert page.focus_is_in_sight()


def test_a_word_lights_the_frames_that_it_attended_to(show, inputs):
    page, card = show(inputs), ".video:first-child"
    page.until("[...document.images].every((image) => image.naturalWidth)")
    assert len(page.all(f"{card} img")) == 8
    assert page.texts(f"{card} .word") == ["a", "cat"]
    page.hover(f"{card} .word", -1)
    assert page.texts(f"{card} .frames b") == ["0%"] * 7 + ["100%"]
    page.focus(f"{card} .word")
    assert page.texts(f"{card} .frames b") == ["100%"] + ["0%"] * 7


def test_doubtful_words_are_marked_with_and_without_attention(show, inputs, tmp_path):
    captions = {"xe": CAPTIONS["xe"], "rl": ["a cow", "\N{CAT} a <b>red</b> hen, too", ""]}
    doubts = {"xe": [[], [], [(2, 5)]], "rl": [[], [(7, 10), (15, 18)], []]}
    systems = {}
    for name, own in captions.items():
        claims = [(JudgedClaim("", 0.1, "unmentioned", tuple(spans)),) for spans in doubts[name]]
        systems[name] = system(replace(scores([0.1, 0.2, 0.3], IDS, own), claims=tuple(claims)))
    files = {
        n: caption_file(tmp_path / n, dict(zip(IDS, c, strict=True))) for n, c in captions.items()
    }
    scored = {"test": score_file(tmp_path / "test.json", systems)}
    page = show(ReportInputs("pets", scored, gallery=replace(inputs.gallery, captions=files)))
    page.select("#order", "doubtful")
    assert page.texts(".video h3") == ["v2", "v10", "v1"]
    assert page.texts(".words mark") == ["<b>red</b>", "hen,", "fox"]
    assert page.texts(".words")[1] == captions["rl"][1]
    page.hover(".word mark")
    assert page.texts(".attending b")[-1] == "100%"


def test_awkward_text_stays_text(show, tmp_path):
    names = [*AWKWARD, "x" * 80]
    captions = {name: [name, AWKWARD[0], AWKWARD[4]] for name in names}
    page = show(make_inputs(tmp_path, AWKWARD[:3], captions, dataset=AWKWARD[0]), (375, 600))
    assert page.texts("h1") == [AWKWARD[0]]
    assert page.texts("#scores tbody th") == names
    assert sorted(page.texts(".video h3")) == sorted(AWKWARD[:3])
    assert set(page.texts(".words")) == set(names)
    assert page.js("[window.ran, document.scripts.length]") == [None, 2]
    assert page.fits_its_window()


def test_no_videos_and_no_references(show, inputs, tmp_path):
    broken = {"v2": replace(inputs.gallery.videos["v2"], path=tmp_path / "gone.mp4")}
    clips = clip_file(tmp_path / "clips.json", dict.fromkeys(IDS, ()))
    gallery = replace(inputs.gallery, clips=clips, videos=broken, entities=None)
    unscored = score_file(tmp_path / "test.json", {"xe": system(Scores())})
    page = show(ReportInputs("pets", {"test": unscored}, gallery=gallery))
    assert page.texts("nav a") == ["Scores", "Gallery"]
    assert not page.all("img, .verdict, .fact, mark")
    assert page.texts(".seen p") == ["No frames: the file is missing."]
    page.hover(".word")
    assert page.texts(".attending b") == ["100%", "0%", "0%", "0%"]


def test_scores_alone(show, inputs):
    assert show(ReportInputs("pets", inputs.scores)).texts("h2") == ["Scores", "Spread"]


def test_3000_videos_and_15_systems_give_a_stated_sample(show, tmp_path):
    ids, rng = [f"v{n}" for n in range(3000)], np.random.default_rng(0)
    systems = {f"s{n}": system(scores(rng.random(3000), ids)) for n in range(15)}
    captions = caption_file(tmp_path / "c.json", dict.fromkeys(ids, "a cat sits"))
    clips = clip_file(tmp_path / "clips.json", dict.fromkeys(ids, ("a cat is sitting",) * 20))
    gallery = GalleryInputs("test", clips, dict.fromkeys(systems, captions))
    files = {"test": score_file(tmp_path / "s.json", systems)}
    page = show(ReportInputs("large", files, gallery=gallery))
    assert "200 of the 3,000 test videos" in page.texts("#gallery .lede")[0]
    assert (tmp_path / "report.html").stat().st_size < 10**6
    page.click("#more")
    assert page.texts("#found") == ["Showing 24 of 200"]
    assert len(page.all(".caption")) == 24 * 15


def test_frames_come_from_the_segment(inputs):
    segment = {"v1": replace(inputs.gallery.videos["v1"], start=2.0)}
    shown = gallery(replace(inputs.gallery, videos=segment), None, dict.fromkeys(CAPTIONS, 0))
    first = shown["videos"][0]
    assert first["times"] == pytest.approx(np.arange(0.125, 2, 0.25))
    jpegs = [io.BytesIO(base64.b64decode(url.partition(",")[2])) for url in first["frames"]]
    levels = [np.mean(Image.open(jpeg)) for jpeg in jpegs]
    assert levels == pytest.approx(np.linspace(0, 255, 16)[8:], abs=5)


def test_attention_joins_pieces_into_words_and_rows_into_frames():
    weights = [[0.5, 0.3, 0.2], [1, 0, 0], [0, 0, 1]]
    pieces = Details([], [" a", " ca", "t"], weights, [0, 1, 5])
    assert word_attention("a cat", pieces, [0.5, 4]) == [("a", [80, 20]), ("cat", [50, 50])]
    assert [word for word, _ in word_attention("A cat", pieces, [0])] == ["a", "ca", "t"]


def test_curves_keep_stages_apart(inputs, tmp_path):
    xe, rl = stages(inputs.histories)
    assert (xe.systems, rl.systems) == (["xe"], ["rl"])
    assert xe.charts[0].path(xe.charts[0].lines[0]) == "M50 0L100 100h0"
    assert rl.charts[1].lines[0].points == [(1, 25)]
    with pytest.raises(VidcapError, match=r"h\.tsv is damaged"):
        stages({"xe": {"seed1": history(tmp_path / "h.tsv", loss=["oops"])}})


def test_reports_need_no_torch():
    code = (
        "import sys, vidcap.report.tables; assert not {'matplotlib', 'jinja2'} & set(sys.modules);"
        "import vidcap.report.html, vidcap.report.human, vidcap.report.data;"
        "assert 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
