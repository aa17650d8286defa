"""Files that are small on disk and huge when opened: each is read, or refused at a stated limit."""

import gzip
import io
import zipfile

import pytest

from tests.corpus.files import captions, read, workbook
from vidcap.errors import VidcapError

TABLE = b"video,caption\na,a dog\n"


def sheet_with(rows=b"", after=b""):
    workbook(clips=[["video", "caption"], ["a", "a dog"]]).save(plain := io.BytesIO())
    with zipfile.ZipFile(plain) as source, zipfile.ZipFile(edited := io.BytesIO(), "w") as target:
        for name in source.namelist():
            xml = source.read(name).replace(b"</sheetData>", rows + b"</sheetData>" + after)
            target.writestr(name, xml)
    return edited.getvalue()


def rows_of(cell, count):
    return b"".join(b'<row r="%d">%b</row>' % (n, cell % n) for n in range(3, count))


def zipped(data, method):
    with zipfile.ZipFile(packed := io.BytesIO(), "w", method) as archive:
        archive.writestr("a.csv", data)
    return packed.getvalue()


@pytest.mark.parametrize(
    "make",
    [
        lambda: sheet_with(rows_of(b'<c r="A%d" s="0"/>', 150_000)),
        lambda: sheet_with(rows_of(b'<c r="C%d" t="str"><f>A1</f><v></v></c>', 150_000)),
        lambda: sheet_with(after=b'<mergeCells><mergeCell ref="C1:XFD1048576"/></mergeCells>'),
    ],
)
def test_a_workbooks_empty_cells_are_passed_over(tmp_path, make):
    assert captions(read(tmp_path / "a.xlsx", make())) == {"a": ["a dog"]}


@pytest.mark.parametrize(
    ("name", "make", "limit"),
    [
        ("a.xlsx", lambda: sheet_with(rows_of(b'<c r="XFD%d"><v>1</v></c>', 200)), "column ZZ"),
        ("a.zip", lambda: zipped(TABLE + b"a,b\n" * 10**6, zipfile.ZIP_DEFLATED), "200 times"),
        ("a.zip", lambda: zipped(TABLE + b",\n" * 2**21, zipfile.ZIP_STORED), "2,000,000 empty"),
        ("a.csv.gz", lambda: gzip.compress(TABLE + b"\n" * 2**22), "200 times"),
        ("a.json", lambda: '{"a":' * 900 + '"a dog"' + "}" * 900, "nested too deeply"),
    ],
)
def test_a_refusal_states_its_limit(tmp_path, name, make, limit):
    with pytest.raises(VidcapError, match=limit):
        read(tmp_path / name, make())
