"""What the name of a column, or of a JSON key, says about its content."""

import re
from collections.abc import Sequence
from functools import lru_cache

_CLIP = "(video|vid|clip|movie|media)"
_ORDINAL = r"s?(text)?(en|eng|english)?(\d*|[a-e])(alt|alternative|optional)?"
_WHICH = (
    r"(first|second|third|fourth|fifth|\d(st|nd|rd|th)|alt|alternat(e|ive)|extra|additional)?"
    "(en|english|video|clip)?"
)
_SECONDS = "(time|timestamp)?(in)?(s|secs?|seconds|h?h?mm?ss|hms)?"
_MILLISECONDS = "(in)?(ms|msecs?|millis|milliseconds?)"
_FRAMES = "(in)?frames?(id|idx|index|no|num|number)?"
_PART = "(time|t|segment|seg|clip|event)"


def _edge(role: str, word: str, plain: str, terse: str) -> tuple[str, ...]:
    return (
        f"{word}{_SECONDS}|(time|t|segment|clip){role}",
        f"{_PART}?{word}(offset)?{_SECONDS}",
        plain,
        f"(timestamp|ts|moment|sec){word}|{word}(times|ts|t|pos|point)|{terse}",
        f"{_PART}?{word}(time|offset)?{_MILLISECONDS}",
        f"{_PART}?{word}{_FRAMES}|frame{word}",
    )


# For each role, its names from the most telling to the least. A name's rank is its place here.
_NAMES = {
    "video": (
        f"{_CLIP}?(file|filename|path|filepath)",
        f"{_CLIP}s?",
        f"{_CLIP}(id|name)",
        "(youtube|yt|image)id",
        f"{_CLIP}(uid|key|ids|names|paths|files)|(input|source){_CLIP}|filenames|vname|mp4",
        "id|name|key",
        f"({_CLIP}|content)?(url|uri|link)",
    ),
    "caption": (
        f"{_WHICH}(caption|cap|sentence|reference|ref){_ORDINAL}",
        f"{_WHICH}(description|desc){_ORDINAL}",
        f"(text|annotation|narration|raw){_ORDINAL}",
        "label|summary",
        ".*(caption|sentence|description|narration).*|sents?|(gt|gold|groundtruth)(s|text|caps?)?",
        "assistant",
        "(answer|response|output|completion|target)s?|tokens|tokeni[sz]ed|words|en|english",
        "(prompt|instruction|utterance)s?|query|queries|name",
    ),
    "split": (
        "(data|dataset)?split(name)?|subset|partition",
        "splits|set|phase|train(ing)?(or)?((val|valid|validation|dev)(or)?)?test(ing)?(split|set)?",
    ),
    "group": ("group(id|name)?", "recording(id)?"),
    "start": _edge("start", "(start|begin)", "from", "t0|onset|in(point|time)?|st?|firstframe"),
    "end": _edge("end", "(end|stop)", "to", "t1|offset|out(point|time)?|et?|finish|lastframe"),
    "segment": (
        "(time)?(segment|stamp|span|interval|range)s?|times?",
        "(relevant|time|temporal|clip|frame|gt)?(segment|stamp|span|interval|range|window|moment|"
        f"ts|time|boundary|boundaries|bound|startend)s?({_SECONDS}|{_MILLISECONDS}|{_FRAMES})",
    ),
    "fps": (f"{_CLIP}?(fps|framerate|framespersecond)",),
    "length": (f"({_CLIP}|total)?(duration|dur|length){_SECONDS}",),
    "frames": (f"(num|n|nb|total|numberof|{_CLIP})frames|frame(count|num)",),
}
UNNAMED = 9  # The rank of a name that doesn't suggest the role.
VAGUE = 5  # From this rank on, a video's field may as well number the rows.
UNUSUAL = 4  # From this rank on, a caption's field counts only if it holds sentences.
ANSWER, PROMPT = 5, 7  # A chat's answer, and what may be a caption or the question that led to one.
TERSE = 3  # From this rank on, a start or an end counts only beside the other.

# Each of these is one word of a name.
_TEXT = "((caption|text|sentence)s?)?"
ABOUT = re.compile(
    "ids?|idx|index|n|num|number|count|len|length|lang|language|date|at|by|author|source|type|"
    "score|tokens|url|path|file|dir"
)
_HINTS = {
    "start": re.compile("(start|begin|end|stop)((time)?(frame|ms|milli|min).*|time)?|onset"),
    "split": re.compile("splits?|subset|partition|train|test|val"),
    "caption": re.compile("(caption|sentence|description|reference)s?"),
}
PREDICTION = re.compile(
    "(pred(s|ict|icted|ictions?)?|gen|generat(ed|ions?)|hyps?|hypothes[ie]s|outputs?|cands?|"
    f"candidates?|responses?|resps){_TEXT}"
)
REFERENCE = re.compile(
    f"(refs?|references?|gts?|gold|golden|ground|(ground)?truth|true|targets?|human|expected){_TEXT}"
)


@lru_cache(maxsize=2**16)  # It is asked of every row's first cell, which is mostly a video's name.
def heading_key(heading: str) -> str:
    return re.sub(r"[\W_]+", "", heading.lower())


def heading_words(heading: str) -> list[str]:
    return [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", heading)]


def has_word(pattern: re.Pattern[str], heading: str) -> bool:
    return any(map(pattern.fullmatch, heading_words(heading)))


@lru_cache(maxsize=2**12)
def rank(role: str, heading: str) -> int:
    key = heading_key(heading)[:60]
    found = next((n for n, name in enumerate(_NAMES[role]) if re.fullmatch(name, key)), UNNAMED)
    if role == "caption" and found == UNUSUAL:  # Not caption_id, nor a sentence about a caption.
        return UNNAMED if has_word(ABOUT, heading) or len(heading.split()) > 4 else found
    return found


def best_rank(role: str, headings: Sequence[str]) -> int:
    return min((rank(role, heading) for heading in headings), default=UNNAMED)


_PLAIN = {"caption": UNUSUAL, "start": TERSE, "end": TERSE}
_PLAIN |= dict.fromkeys(("video", "split", "group"), UNNAMED)
_USUAL = re.compile("|".join(name for role, n in _PLAIN.items() for name in _NAMES[role][:n]))


@lru_cache(maxsize=2**16)
def is_heading(cell: str) -> bool:
    return bool(_USUAL.fullmatch(heading_key(cell)))


def hinted_role(heading: str) -> str | None:
    """The role that one word of a name suggests, as in `caption_fr` or `is_train`."""
    if has_word(ABOUT, heading) and "frame" not in heading_words(heading):
        return None
    return next((role for role, hint in _HINTS.items() if has_word(hint, heading)), None)


def unit_in(heading: str) -> str | None:
    """The unit that a time's name tells, unless it is seconds."""
    if "frame" in (key := heading_key(heading)):
        return "frames"
    return "milliseconds" if re.search(f"(?<!h){_MILLISECONDS}$", key) else None
