import base64
import io
import re
from itertools import pairwise

import av
import numpy as np
import pyarrow.parquet as pq
import pytest
from PIL import Image
from selenium.webdriver import Keys

from tests.report.browsing import PHONE
from vidcap.report.library import write_library

HOSTILE = "</script><img src=x onerror=alert(1)> &amp; {{ 1 }}"


def jpeg(width):
    Image.new("RGB", (width, 9)).save(data := io.BytesIO(), "JPEG")
    return base64.b64encode(data.getvalue()).decode()


def library(records, folder):
    paths = [folder / f"a+b.{suffix}" for suffix in ("parquet", "html", "thumbnails")]
    write_library(records, "archive", "a+b", *paths)
    return paths[:2]


def row(id, **others):
    return {"id": id, "path": f"videos/{id}", "start": 0, "end": 1, "caption": "A dog."} | others


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    pictures = {0: jpeg(10), 50_000: jpeg(20), 99_999: jpeg(30)}
    records = (
        row(f"{n}.mp4", confidence=abs(n - 50_000) / 50_000, thumbnail=pictures.get(n))
        for n in range(100_000)
    )
    return library(records, tmp_path_factory.mktemp("large"))[1]


def test_a_hundred_thousand_rows_are_paged_sorted_and_searched(visit, large):
    page = visit(large)

    def first_picture():
        return page.until("$('article img').naturalWidth")

    assert (len(page.all(".id")), page.text(".id"), first_picture()) == (50, "50000.mp4", 20)
    assert page.text("#summary") == "100,000 captions of 100,000 videos."
    assert page.is_disabled("#previous") and page.text("#pages") == "of 2,000"
    page.select("#order", "file")
    assert first_picture() == 10
    page.click("#next")
    assert page.text(".id") == "50.mp4"
    page.focus("#page")
    page.press(f"9999{Keys.ENTER}")
    assert page.texts(".id")[-1] == "99999.mp4" and page.is_disabled("#next")
    page.fill("#search", "DOG 99999")
    assert (page.texts(".id"), first_picture()) == (["99999.mp4"], 30)
    page.fill("#search", "cat")
    assert (page.texts(".id"), page.text("#found")) == ([], "No row matches.")


def test_names_and_captions_stay_text(visit, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    odd = row("<b>#1?.mp4", caption=HOSTILE, start=59.96, end=3725.5, confidence=0.9)
    withheld = row("dark.mp4", caption=None, confidence=0.01, withheld="the picture is blank")
    bad = {"id": "bad.mp4", "path": "caf\udce9.mp4", "error": HOSTILE}
    table, file = library([odd, withheld, bad], tmp_path / "results")
    assert pq.read_table(table)["caption"].to_pylist() == [HOSTILE, None, None]
    page = visit(file, (360, 600))
    assert page.texts(".id") == ["bad.mp4", "dark.mp4", odd["id"]]
    assert page.texts(".note") == [HOSTILE, "withheld: the picture is blank", ""]
    assert page.texts(".caption")[-1] == HOSTILE
    assert page.texts(".times")[-1] == "1:00.0 \N{EN DASH} 1:02:05.5"
    assert page.fits_its_window()


def write_video(path, codec):
    with av.open(path, "w") as container:
        stream = container.add_stream(codec, rate=10, width=64, height=48)
        for level in range(40):
            frame = av.VideoFrame.from_ndarray(np.full((48, 64, 3), level, np.uint8), "rgb24")
            container.mux(stream.encode(frame))
        container.mux(stream.encode())


def test_a_picture_plays_its_range_or_says_where_the_video_is(visit, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (videos := tmp_path / "videos").mkdir()
    write_video(videos / "<b>#1? é.webm", "libvpx")
    write_video(videos / "old.avi", "mpeg4")
    (videos / "broken.mp4").write_text("no video")
    names = ["old.avi", "broken.mp4", "moved.mp4", "<b>#1? é.webm"]
    records = [row(name, start=2, end=2.5, caption=f"Of {name}.") for name in names]
    page = visit(library(records, tmp_path / "results")[1])
    for index, name in enumerate(names):
        page.click(".picture", index)
        page.until("!$('#unplayable').hidden || ($('video').paused && $('video').currentTime > 2)")
        plays = page.js("!$('video').hidden")
        assert bool(page.texts("#unplayable")) != plays
        assert plays == name.endswith("webm") or name == "old.avi"  # WebKit may have its codec.
        if plays:
            start, end = page.js("[$('video').played.start(0), $('video').played.end(0)]")
            assert start == pytest.approx(2, abs=0.1) and 2.4 < end < 3.9
        shown = page.texts("dialog form p")
        assert shown == [f"Of {name}.", f"{videos / name} 0:02.0 \N{EN DASH} 0:02.5"]
        page.press(Keys.ESCAPE)
        page.until(lambda: page.driver.switch_to.active_element == page.all(".picture")[index])  # noqa: B023
    assert len(page.driver.window_handles) == 1


def test_a_path_keeps_its_case(visit, tmp_path):
    bad = {"id": "broken.mp4", "path": "videos/broken.mp4", "error": "videos/broken.mp4: it is cut"}
    page = visit(library([bad], tmp_path)[1])
    assert page.text(".note") == bad["error"]
    assert page.js("getComputedStyle($('.note'), '::first-letter').textTransform") == "none"


def test_a_search_finds_accents_and_pasted_paths(visit, tmp_path, monkeypatch):
    (project := tmp_path / "my cats + more").mkdir()
    monkeypatch.chdir(project)
    decomposed, other = "e\u0301te\u0301 1.mp4", "b.mp4"
    records = [row(decomposed), row(other, caption="A Café on the Straße.", path="/disk/b.mp4")]
    page = visit(library(records, project / "results")[1])
    file = project / "videos" / decomposed
    pasted = [file, f"'{file}'", file.as_uri(), str(file).replace(" ", "\\ "), "./videos/été 1.mp4"]
    queries = dict.fromkeys(["été", "ETE", "videos\\été", *map(str, pasted)], (decomposed,))
    queries |= dict.fromkeys(["cafe", "cafe\u0301", "strasse", "/disk/b.mp4"], (other,))
    for query, found in (queries | {"cats": (), "file://%": ()}).items():
        page.fill("#search", query)
        assert tuple(page.texts(".id")) == found, query


@pytest.fixture(scope="module")
def talk(tmp_path_factory):
    """A video in 60 pieces, of which the first lasts half of it, and a video in one."""
    bounds = [0, *range(59, 119)]
    pieces = [
        row("talk.mp4", start=start, end=end, speech="", camera="static", thumbnail=jpeg(16))
        for start, end in pairwise(bounds)
    ]
    pieces[2] |= {"camera": "pan left", "screen_text": HOSTILE}
    pieces[55] |= {"speech": f"{'So then. ' * 100}The Ratió is two to one.{' Yes.' * 100}"}
    records = [row("other.mp4", caption="A ratio."), *pieces]
    return library(records, tmp_path_factory.mktemp("talk"))


def test_speech_screen_text_and_camera_are_shown_and_found(visit, talk):
    assert pq.read_table(talk[0])["camera"].to_pylist()[:4] == [
        None,
        "static",
        "static",
        "pan left",
    ]
    page = visit(talk[1], PHONE)
    assert page.texts("article:nth-child(-n+2) dt") == ["Camera"]
    for query in "pan left", "onerror":
        page.fill("#search", query)
        assert page.texts("dd") == [HOSTILE, "pan left"]
    page.fill("#search", "ratio")
    assert page.texts("mark") == ["ratio", "Ratió"]
    assert re.fullmatch(r"….{50,60}Ratió is two to one.{150,180}…", page.text(".speech dd"))
    assert page.fits_its_window()
    page.click(".picture", 1)
    assert page.text("dialog .speech dd").count("Yes.") == 100


@pytest.mark.parametrize("leave", ["button", "back", "bookmark"])
def test_a_hit_opens_in_its_videos_timeline(visit, talk, leave):
    page = visit(talk[1])
    page.fill("#search", "ratio")
    assert page.texts("article .link") == ["Timeline"]
    page.click("article .link", 1)
    assert (page.text("h2"), page.text("#found")) == ("talk.mp4", "60 pieces, 1 matching")
    assert (page.value("#page"), page.text(".hit .times")) == ("2", "1:53.0 \N{EN DASH} 1:54.0")
    assert page.focus_is_in_sight() and page.js("!!$('.hit :focus')")
    assert page.js("$('#strip i').offsetWidth / $('#strip').offsetWidth") == pytest.approx(
        0.5, 0.01
    )
    assert page.all("#strip i").index(page.one("#strip .hit")) == 55
    page.click("#strip i", 2)
    assert page.texts("article:has(:focus) .camera dd") == ["pan left"]

    if leave == "bookmark":
        address = page.driver.current_url
        page.driver.get("about:blank")
        page.driver.get(address)
        assert page.text("h2") == "talk.mp4"
    page.driver.back() if leave == "back" else page.click("#all")
    page.until("$('#timeline').hidden")
    assert page.texts(".id") == ["other.mp4", "talk.mp4"]
    assert page.focus_is_in_sight()


@pytest.fixture(scope="module")
def three_pages(tmp_path_factory):
    records = [
        row(f"{n}.mp4", confidence=n / 150, caption=f"A {'cat' if n % 2 else 'dog'}.")
        for n in range(150)
    ]
    return library(records, tmp_path_factory.mktemp("library"))[1]


@pytest.mark.parametrize("leave", ["reload", "back"])
def test_the_library_comes_back_as_it_was_left(visit, three_pages, leave):
    page = visit(three_pages)
    page.fill("#search", "cat")
    page.select("#order", "most")
    page.click("#next")
    page.leave_and_return(leave)
    assert list(map(page.value, ["#search", "#order", "#page"])) == ["cat", "most", "2"]
    assert page.texts(".id") == [f"{n}.mp4" for n in range(49, 0, -2)]


def test_the_focus_stays_in_sight_on_a_phone(visit, three_pages):
    page = visit(three_pages, PHONE)
    page.click("#found")
    page.focus(".picture", 30)
    for _ in range(15):
        page.press(Keys.TAB, shift=True)
        assert page.focus_is_in_sight()


def test_the_focus_outlasts_the_last_page(visit, three_pages):
    page = visit(three_pages, PHONE)
    page.click("#found")
    page.focus("#next")
    for _ in range(3):
        page.press(Keys.ENTER)
        assert page.focus_is_in_sight()
    assert page.value("#page") == "3"
