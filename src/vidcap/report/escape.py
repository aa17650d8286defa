"""Keeping captions, ids and names as text, in each format that gives some characters a meaning."""

import json
import re

from vidcap.text.lines import one_line as one_line

_LATEX = {character: "\\" + character for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    # At the start of a row, these would be read as options of the \\ before them.
    "[": "{[}",
    "]": "{]}",
    "*": "{*}",
}
# An underscore between two letters is text in Markdown, and most system names have one.
_MARKDOWN = re.compile(r"[\\`*\[\]<>|&$~#!]|(?<![^\W_])_|_(?![^\W_])")
_FORMULA_OR_PADDED_NUMBER = re.compile(r"[=+\-@]|0\d+$")


def latex(text: str) -> str:
    escaped = "".join(_LATEX.get(character, character) for character in one_line(text))
    return re.sub(r"-(?=-)", "-{}", escaped)  # Or TeX would join the hyphens into a dash.


def markdown(text: str) -> str:
    return _MARKDOWN.sub(r"\\\g<0>", one_line(text))


def spreadsheet(text: str) -> str:
    """Put an apostrophe before what a spreadsheet would compute, or strip of leading zeros."""
    text = one_line(text)
    return f"'{text}" if _FORMULA_OR_PADDED_NUMBER.match(text.lstrip()) else text


def script_json(content: object) -> str:
    """JSON that can't close the <script> element that holds it, nor open a comment there."""
    text = json.dumps(content, ensure_ascii=False, allow_nan=False, separators=(",", ":"))
    return text.replace("<", "\\u003c")
