"""Penn Treebank tokens as coco-caption makes them, without Java.

Each run of text between spaces is cut from the left by whichever rule matches the most.
"""

import re
from functools import lru_cache

# coco-caption means to drop brackets too, but looks for -LRB- in text that it has lower-cased.
PUNCTUATION = frozenset(["''", "'", "``", "`", ".", "?", "!", ",", ":", "-", "--", "...", ";"])
BRACKETS = {"(": "-lrb-", ")": "-rrb-", "[": "-lsb-", "]": "-rsb-", "{": "-lcb-", "}": "-rcb-"}
TWO_WORDS = {
    word: (word[:3], word[3:]) for word in ("cannot", "gonna", "gotta", "wanna", "lemme", "gimme")
}

_SYMBOLS = BRACKETS | {"£": "#", "€": "$", "¢": "cents", "¼": "1/4", "½": "1/2", "¾": "3/4"}
# Quotes, dashes and the ellipsis. Punctuation is dropped, so any mark can stand for them.
_SYMBOLS |= dict.fromkeys('"“”«»\u2039\u203a\u2013\u2014\u2015…', "'")
_ENTITIES = {"amp": "&", "quot": '"', "apos": "'", "nbsp": " ", "lt": " < ", "gt": " > "}
_ENTITY = re.compile(f"&({'|'.join(_ENTITIES)});", re.IGNORECASE)
# Controls, invisible marks, lone surrogates, private use, and emoji and all else past 16 bits.
_UNREADABLE = re.compile(
    r"[\x00-\x1f\x7f-\x9f\u200b-\u200f\u2028-\u202f\u2060-\u206f\ud800-\uf8ff\ufe00-\ufe0f"
    r"\ufeff\ufff0-\U0010ffff]"
)

_LETTER = r"(?:[^\W\d_²³¹¼½¾]|[\u0300-\u036f\u0900-\u0963])"
_ALNUM = rf"(?:{_LETTER}|\d)"
_WORD = rf"{_LETTER}{_ALNUM}*(?:[.!?]{_LETTER}{_ALNUM}*)*"
_PART = rf"(?:[dDoOlL]['`]{_ALNUM})?{_ALNUM}+"
_HYPHENATED = rf"{_PART}(?:[-_\u2010\u2011]{_PART})*"
_SLASH_PART = r"[A-Za-z0-9]+(?:-[A-Za-z]+){0,2}"
_CLITIC = r"'(?i:[msd]|re|ve|ll)"
_ABBREVIATIONS = """
    mr mrs ms dr drs prof profs sen sens rep reps atty lt col gen gov adm rev maj sgt cpl pvt capt
    st ste ave pres lieut hon brig cmdr comdr pfc spc supt det mt ft adj adv asst assoc ens insp
    mlle mme msgr sfc vs alex wm jos cie cf treas ph jr sr bros blvd rd esq etc al seq bldg
    jan feb mar apr jun jul aug sep sept oct nov dec mon tue tues wed thu thurs fri
    ala ariz calif colo conn ct dak fla ga ind kan kans ky md mich minn mo mont neb nev okla penn
    tenn va vt wis wyo inc co cos corp pty ltd plc rt bancorp dept bhd assn univ intl sys tel est
    ext sq
"""
_CAPITALISED_ABBREVIATIONS = "Ark Az Del Ill La Mass Miss Ore Pa Tex Wash"

# Where a rule has a group, that is the token, and the rest is context that counts as matched.
_RULES = [
    re.compile(rule)
    for rule in (
        r"</?[A-Za-z][\w:.-]*/?>|&#\d+;",
        rf"({_WORD}){_CLITIC}",  # man 's
        r"([A-Za-z]*[A-MO-Za-mo-z])(?i:n['`]t)",  # do n't
        rf"({_CLITIC}|(?i:n['`]t))(?:[^A-Za-z]|$)",
        r"('[tT])(?i:is|was)",
        _WORD,
        _HYPHENATED,
        rf"((?:{_WORD}|{_HYPHENATED})\.)[,;:]",
        r"(?i:'n'?|[ldj]'|dunkin'|somethin'|ol'|'em|'[2-9]0s|'till?|'cause)|'\d\d$",
        r"(?i:cont'd|nor'easter|c'mon|e'er|s'mores|ev'ry|li'l|nat'l|o'o)",
        rf"[A-HJ-XZn]['`]{_LETTER}{{2,}}",  # N'Dour
        rf"{_LETTER}+[aeiouyAEIOUY]['`][aeiouA-Z]{_LETTER}*",  # ma'am
        rf"([yY]'){_LETTER}",
        r"[-+]?(?:\d*(?:[.:,]\d+)+|\d+)",
        r"[A-Za-z0-9][A-Za-z0-9.,]*(?:-[A-Za-z0-9]+)+",  # 3.5-inch
        rf"{_SLASH_PART}(?:\\?/{_SLASH_PART}){{1,2}}",  # and/or
        r"[A-Z]+(?:[+&][A-Z]+)+|[A-Z]*\$|(?i:c\+\+|[cf]#|anti-|pro-|-[lr][rsc]b-)",
        r"[A-Za-z](?:\.[A-Za-z])*\.",  # u.s.
        rf"(?i:{'|'.join(_ABBREVIATIONS.split())}|ph\.d)\.",
        rf"(?:{'|'.join(_CAPITALISED_ABBREVIATIONS.split())})\.",
        r"""(?i:https?)://[^"<>|()]+[^"<>|.!?(){},-]""",
        r"""(?:www\.)?(?:[a-z]+\.)+(?:com|net|org|edu)/[^"<>|()]+[^"<>|.!?(){},-]""",
        r"""[A-Za-z0-9][^"<>|(){}@]*@(?:[^"<>|(){}.]+\.)*[^"<>|(){}\[\].,;:]+""",
        rf"@[A-Za-z_]\w*|#{_WORD}",
        r"([<>]?[:;=][-o*']?[()DPdpO\\{@|\[\]])(?:[^A-Za-z0-9]|$)|[-^x=~<>']_[-^x=~<>']",  # :-)
        r"[?!]+|\*+|_+|#+|@+|-+|''|<<|>>",
        r".",
    )
]
_LONGEST_RUN = 200  # The rules are quadratic or worse, so what is longer is cut up first.
_RUN = re.compile(rf"\S{{1,{_LONGEST_RUN}}}")
_NUMBERED = re.compile(r"(?i:ca|figs?|prop|nos?|art|pp|op)\.")  # Abbreviations before a number.
_INITIAL = re.compile(r"[A-Za-z]\.")
_SENTENCE_OPENERS = """
    A About According Additionally After An As At But Earlier He Her Here However If In It Last
    Many More Now Once One Other Our She Since So Some Such That The Their Then There These They
    This We What When While Yet You
"""
_OPENERS = frozenset(_SENTENCE_OPENERS.split())


def printable(text: str) -> str:
    """The text on one line, with a space for each character that the tokenizer cannot read."""
    return " ".join(_UNREADABLE.sub(" ", text).replace("\xad", "").split())


def ptb_tokens(text: str) -> list[str]:
    """The tokens of a caption, in lower case and without punctuation."""
    if not (text.isascii() and text.isprintable()):
        text = printable(text).replace("\u2019", "'").replace("\u2018", "`")
    if "&" in text:
        text = _ENTITY.sub(lambda match: _ENTITIES.get(match[1].casefold(), match[0]), text)
    runs = _RUN.findall(text)
    tokens: list[str] = []
    for run, following in zip(runs, [*runs[1:], ""], strict=False):
        if run[-1] == "." and following:
            if following[0].isdecimal() and _NUMBERED.fullmatch(run):
                tokens.append(run.lower())
                continue
            if following in _OPENERS and _INITIAL.fullmatch(run):
                run = run[0]
        tokens += _cut(run)
    return tokens


@lru_cache(maxsize=1 << 17)
def _cut(run: str) -> tuple[str, ...]:
    if run.isascii() and run.isalpha():
        return TWO_WORDS.get(run.lower(), (run.lower(),))
    tokens: list[str] = []
    start = 0
    while start < len(run):
        matches = filter(None, (rule.match(run, start) for rule in _RULES))
        longest = max(matches, key=re.Match.end)
        token = longest[longest.lastindex or 0]
        start += len(token)
        token = _SYMBOLS.get(token, token).lower().replace("(", "-lrb-").replace(")", "-rrb-")
        if token not in PUNCTUATION and token not in ("---", "----"):
            tokens += TWO_WORDS.get(token, (token,))
    return tuple(tokens)
