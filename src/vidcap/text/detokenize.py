"""From PTB tokens back to a caption that reads naturally, and that gives the same tokens again."""

import re
from collections.abc import Iterable

from vidcap.text.tokenize import BRACKETS, TWO_WORDS, ptb_tokens

_BRACKET_OF = {token: bracket for bracket, token in BRACKETS.items()}
_LEANS_LEFT = {"'s", "'m", "'d", "'re", "'ve", "'ll", "n't", "%", "°", "-rrb-", "-rsb-", "-rcb-"}
_LEANS_RIGHT = {"$", "#", "y'", "'t", "-lrb-", "-lsb-", "-lcb-"}
_PAIRS = set(TWO_WORDS.values()) - {("can", "not")}
_INITIALS = re.compile(r"[a-z]+(?:[&+][a-z]+)+|[a-z]+\$")  # One token only in capitals: R&B.


def ptb_text(tokens: Iterable[str]) -> str:
    words: list[str] = []
    previous = ""
    for token in tokens:
        word = token if token.isalpha() else _spelling(token)
        leans = token in _LEANS_LEFT or previous in _LEANS_RIGHT or (previous, token) in _PAIRS
        if words and leans and ptb_tokens(words[-1] + word) == [*ptb_tokens(words[-1]), token]:
            words[-1] += word
        else:
            words.append(word)
        previous = token
    return " ".join(words)


def _spelling(token: str) -> str:
    if _INITIALS.fullmatch(token):
        return token.upper()
    return _BRACKET_OF.get(token) or token.replace("-lrb-", "(").replace("-rrb-", ")")
