import base64
import io

import pyarrow.parquet as pq
from PIL import Image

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


def test_a_hundred_thousand_rows_are_paged_sorted_and_searched(visit, tmp_path):
    pictures = {0: jpeg(10), 50_000: jpeg(20), 99_999: jpeg(30)}
    records = (
        row(f"{n}.mp4", confidence=abs(n - 50_000) / 50_000, thumbnail=pictures.get(n))
        for n in range(100_000)
    )
    page = visit(library(records, tmp_path)[1])
    ids = page.locator(".id")

    def first_picture():
        page.wait_for_selector("article:first-child img:not([hidden])")
        return page.locator("img").first.evaluate(
            "img => img.decode().then(() => img.naturalWidth)"
        )

    assert (ids.count(), ids.first.inner_text(), first_picture()) == (50, "50000.mp4", 20)
    assert page.inner_text("#summary") == "100,000 captions of 100,000 videos."
    assert page.is_disabled("#previous") and page.inner_text("#pages") == "of 2,000"
    page.select_option("#order", "file")
    assert first_picture() == 10
    page.click("#next")
    assert ids.first.inner_text() == "50.mp4"
    page.fill("#page", "9999")
    page.press("#page", "Enter")
    assert ids.last.inner_text() == "99999.mp4" and page.is_disabled("#next")
    page.fill("#search", "DOG 99999")
    assert (ids.all_inner_texts(), first_picture()) == (["99999.mp4"], 30)
    page.fill("#search", "cat")
    assert (ids.count(), page.inner_text("#found")) == (0, "No row matches.")


def test_names_and_captions_stay_text(visit, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    odd = row("<b>#1?.mp4", caption=HOSTILE, start=59.96, end=3725.5, confidence=0.9)
    withheld = row("dark.mp4", caption=None, confidence=0.01, withheld="the picture is blank")
    bad = {"id": "bad.mp4", "path": "caf\udce9.mp4", "error": HOSTILE}
    table, file = library([odd, withheld, bad], tmp_path / "results")
    assert pq.read_table(table)["caption"].to_pylist() == [HOSTILE, None, None]
    page = visit(file, width=360)
    assert page.locator(".id").all_text_contents() == ["bad.mp4", "dark.mp4", odd["id"]]
    notes = [HOSTILE, "withheld: the picture is blank", ""]
    assert page.locator(".note").all_text_contents() == notes
    assert page.locator(".caption").last.inner_text() == HOSTILE
    assert page.locator(".times").last.inner_text() == "1:00.0 \N{EN DASH} 1:02:05.5"
    link = page.locator(".id").last.evaluate("link => link.href")
    assert link == f"{(tmp_path / odd['path']).as_uri()}#t=59.96,3725.5"
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
