"""Writers of small annotation files."""

import csv
import io
import json

import openpyxl

from vidcap.corpus.read import read_corpus


def write(path, content, encoding="utf-8"):
    """Write bytes or text as they are, and anything else as JSON."""
    if not isinstance(content, str | bytes):
        content = json.dumps(content, ensure_ascii=False)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode(encoding))
    return path


def read(path, content, encoding="utf-8"):
    return read_corpus([write(path, content, encoding)])


def delimited(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue()


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    return book


def captions(corpus):
    return {clip.id: list(clip.captions) for clip in corpus.clips}


def splits(corpus):
    return {clip.id: clip.split for clip in corpus.clips}
