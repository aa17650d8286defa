"""Moses' English tokens, which keep punctuation."""

from collections.abc import Iterable
from functools import cache
from typing import Any

from vidcap.text.tokenize import printable


@cache
def _moses() -> tuple[Any, Any, Any]:
    from sacremoses import MosesDetokenizer, MosesPunctNormalizer, MosesTokenizer

    return MosesPunctNormalizer("en"), MosesTokenizer("en"), MosesDetokenizer("en")


def moses_tokens(text: str) -> list[str]:
    """Normalise punctuation, lower-case, then tokenise, in the paper's order."""
    normalizer, tokenizer, _ = _moses()
    return list(tokenizer.tokenize(normalizer.normalize(printable(text)).lower(), escape=False))


def moses_text(tokens: Iterable[str]) -> str:
    *_, detokenizer = _moses()
    return str(detokenizer.detokenize(list(tokens), unescape=False))
