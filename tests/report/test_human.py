import json
import re
from dataclasses import replace

import pytest

from tests.report.examples import AWKWARD, caption_file, video
from vidcap.errors import VidcapError
from vidcap.files.formats import read_tsv
from vidcap.report.human import write_comparison
from vidcap.report.tally import Key, tally

NAMES = ("system_one", "system_two")
IDS = [f"video_{n}" for n in range(12)]
A = {id: f"{AWKWARD[n % len(AWKWARD)]} good" for n, id in enumerate(IDS)}
B = dict.fromkeys(IDS, "poor")


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    source = video(tmp_path_factory.mktemp("videos"), "", seconds=1)
    return {id: replace(source, id=id) for id in IDS}


def compare(folder, sources, count=4, seed=0, names=NAMES):
    files = caption_file(folder / "a.json", A), caption_file(folder / "b.json", B)
    write_comparison(*files, names, sources, count, seed, folder / "page.html", folder / "key.json")
    return folder / "page.html", Key.load(folder / "key.json")


def test_page_holds_no_key(tmp_path, sources):
    page, key = compare(tmp_path, sources, count=10)
    text = page.read_text()
    assert not re.search("system_one|system_two|video_\\d|a_first", text)
    data = json.loads(re.search('id="page-data">(.*?)</script>', text)[1])
    assert {tuple(item) for item in data["items"]} == {("clip", "captions")}
    order = [item["captions"][0] != "poor" for item in data["items"]]
    assert order == [item.a_first for item in key.items]
    assert sum(order) == 5
    assert order[::2] not in ([True] * 5, [False] * 5)


def test_the_seed_fixes_the_sample_but_does_not_give_away_the_order(tmp_path, sources):
    _, key = compare(tmp_path, sources, count=8)
    assert compare(tmp_path, sources, count=8)[1] == key
    _, renamed = compare(tmp_path, sources, count=8, names=("x", "y"))
    assert [item.id for item in renamed.items] == [item.id for item in key.items]
    assert [item.a_first for item in renamed.items] != [item.a_first for item in key.items]
    _, other = compare(tmp_path, sources, count=8, seed=1)
    assert {item.id for item in other.items} != {item.id for item in key.items}


def test_bad_and_absent_videos(tmp_path, sources, caplog):
    gone = replace(sources[IDS[0]], path=tmp_path / "gone.mp4")
    _, key = compare(tmp_path, {IDS[0]: gone, IDS[1]: sources[IDS[1]]})
    assert [item.id for item in key.items] == [IDS[1]]
    assert "gone.mp4 is left out" in caplog.text
    with pytest.raises(VidcapError, match="no video that can be played"):
        compare(tmp_path, {})
    with pytest.raises(VidcapError, match="two different"):
        compare(tmp_path, sources, names=("xe", "xe"))


def test_a_page_too_large_to_open_is_refused(tmp_path, sources, monkeypatch):
    monkeypatch.setattr("vidcap.report.human.MAX_CLIP_BYTES", 10)
    with pytest.raises(VidcapError, match=r"human_evaluation\.videos"):
        compare(tmp_path, sources)


def test_from_the_page_to_the_tally(tmp_path, sources, visit):
    path, key = compare(tmp_path, sources, count=6)
    page = visit(path)
    page.until("!$('#unplayable').hidden || ($('video').videoWidth && !$('video').paused)")
    has_h264 = page.js("$('video').canPlayType('video/mp4; codecs=avc1.42E01E')")
    assert bool(page.texts("#unplayable")) != bool(has_h264)
    for place, item in enumerate(key.items):
        shown = page.texts(".caption span")
        assert sorted(shown) == sorted([item.a, item.b])
        assert not page.all("input:checked")
        page.click(f"[name=relevance][value={'second' if shown[0] == 'poor' else 'first'}]")
        page.click("[name=coherence][value=tie]")
        if place == 2:
            page.leave_and_return("reload")
            assert (page.text("#place"), len(page.all("input:checked"))) == ("Clip 3 of 6", 2)
        if place < 5:
            page.click("#next")
    assert page.js("window.ran") is None

    page.fill("#rater", "Zoë / 1")
    page.click("#save button")
    name, content = page.until("window.downloaded")
    assert name == "answers-Zoë-1.json"
    (tmp_path / "answers.json").write_text(content, "utf-8")
    tally(tmp_path / "key.json", [tmp_path / "answers.json"], tmp_path / "tally.tsv")
    rows = [row for row in read_tsv(tmp_path / "tally.tsv") if row["rater"] == "Zoë / 1"]
    assert [(row["a"], row["a_wins"], row["ties"]) for row in rows] == [
        ("system_one", "6", "0"),
        ("system_one", "0", "6"),
    ]

    page.js("window.confirm = () => true, null")
    page.click("#restart")
    assert page.text("#answered") == "0 of 6 answered."


def test_comparisons_keep_their_answers_apart(tmp_path, sources, visit):
    visit(compare(tmp_path, sources, count=2)[0]).click("[name=relevance][value=first]")
    assert visit(compare(tmp_path, sources, count=2)[0]).all("input:checked")
    assert not visit(compare(tmp_path, sources, count=2, seed=1)[0]).all("input:checked")


def test_on_a_phone_next_shows_the_video_and_save_says_what_it_saved(tmp_path, sources, visit):
    page = visit(compare(tmp_path, sources, count=3)[0], (390, 500))
    for done in (1, 2, 3):
        page.click("[name=relevance][value=first]")
        page.click("[name=coherence][value=tie]")
        assert "Saved" not in page.text("footer")
        page.fill("#rater", "Al")
        page.click("#save button")
        assert page.text("#saved").startswith(f"Saved {done} of 3 answers as answers-Al.json.")
        assert page.is_in_view("#saved") and page.fits_its_window()
        assert ("save again" in page.text("#saved")) == (done < 3)
        if done < 3:
            page.click("#next")
            assert page.is_in_view("video")
