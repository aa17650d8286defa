"""Keeping text to one line, for outputs in which a line has a meaning."""

import re


def one_line(text: str) -> str:
    """Replace line breaks, and the control characters that a terminal would obey, by spaces."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]+", " ", text)
