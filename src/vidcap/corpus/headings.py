"""The table of names: what a column's heading, or a JSON key, says about its content."""

import re
from functools import lru_cache
from itertools import chain
from typing import NamedTuple


class Names(NamedTuple):
    """Patterns for a heading without its case and punctuation, the most telling first."""

    plain: tuple[str, ...]
    loose: tuple[str, ...] = ()  # These count only where the values fit the role.


_CLIP = "(video|vid|clip|movie|media)"
_NTH = r"(first|second|third|fourth|fifth|\d(st|nd|rd|th)|alt|alternat(e|ive)|extra|additional)?"
_ORDINAL = r"s?(text)?(en|eng|english)?(\d*|[a-e])(alt|alternative|optional)?"
_SECONDS = "(time|timestamp)?(in)?(s|secs?|seconds|h?h?mm?ss|hms)?"
_MILLISECONDS = "(in)?(ms|msecs?|millis|milliseconds?)"
_FRAMES = "(in)?frames?(id|idx|index|no|num|number)?"
_ROW = "item|sample|record|row|log"
_OF_TEXT = "((caption|text|sentence)s?)?"
_PART = "(time|t|segment|seg|clip|event)?"


def _edge(role: str, word: str, preposition: str, terse: str) -> Names:
    return Names(
        (
            f"{word}{_SECONDS}|(time|t|segment|clip){role}",
            f"{_PART}{word}(offset)?{_SECONDS}",
            preposition,
        ),
        (
            f"(timestamp|ts|moment|sec){word}|{word}(times|ts|t|pos|point)|{terse}",
            f"{_PART}{word}(time|offset)?{_MILLISECONDS}",
            f"{_PART}{word}{_FRAMES}|frame{word}",
            f"video{word}{_SECONDS}",
        ),
    )


NAMES = {
    "video": Names(
        (
            f"{_CLIP}?(file|filename|path|filepath)|{_CLIP}location",
            f"{_CLIP}s?",
            f"{_CLIP}(id|name)",
            "(youtube|yt|image)id",
            f"{_CLIP}(uid|key|ids|names|paths|files)|(input|source){_CLIP}|filenames|vname|mp4",
        ),
        ("id|name|key", f"({_CLIP}|content)?(url|uri|link)"),
    ),
    "caption": Names(
        (
            f"{_NTH}(en|english|video|clip)?(caption|cap|sentence|reference|ref){_ORDINAL}",
            f"{_NTH}(en|english|video|clip)?(description|desc){_ORDINAL}",
            f"(text|annotation|narration|raw){_ORDINAL}",
            "label|summary",
        ),
        (
            ".*(caption|sentence|description|narration).*|sents?|(gt|gold|groundtruth)(s|text|caps?)?",
            "assistant",
            "(answer|response|output|completion|target)s?|tokens|tokeni[sz]ed|words|en|english",
            "(prompt|instruction|utterance)s?|query|queries|name",
        ),
    ),
    "split": Names(
        (
            "(data|dataset)?split(name)?|subset|partition",
            "splits|set|phase|train(ing)?(or)?((val|valid|validation|dev)(or)?)?test(ing)?(split|set)?",
        ),
        ("dataset|data|fold|.*(split|subset|partition|train|test).*",),
    ),
    "group": Names(("group(id|name)?", "recording(id)?")),
    "start": _edge("start", "(start|begin)", "from", "t0|onset|in(point|time)?|st?|firstframe"),
    "end": _edge("end", "(end|stop)", "to", "t1|offset|out(point|time)?|et?|finish|lastframe"),
    "segment": Names(
        (),
        (
            "(time)?(segment|stamp|span|interval|range)s?|times?",
            "(relevant|time|temporal|clip|frame|gt)?(segment|stamp|span|interval|range|window|moment|"
            f"ts|time|boundary|boundaries|bound|startend)s?({_SECONDS}|{_MILLISECONDS}|{_FRAMES})",
        ),
    ),
    "fps": Names((), (f"{_CLIP}?(fps|framerate|framespersecond)",)),
    "length": Names((), (f"({_CLIP}|total)?(duration|dur|length){_SECONDS}",)),
    "frames": Names((), (f"(num|n|nb|total|numberof|{_CLIP})frames|frame(count|num)",)),
    # These are no roles: a key above all the clips, a piece of a video, and a point in it.
    "wrapper": Names((f"data(base|set)?|db|({_CLIP}|result|annotation|caption|{_ROW})s?",)),
    "part": Names(("(clip|segment|seg|scene|shot|event|part|chunk)(id|name|idx|index|no|num)?",)),
    "moment": Names(
        (
            "(video|clip|segment|event|key|first)?(time(stamp|code)?|p?ts?|offset|at|pos(ition)?|"
            "frame|sec(ond)?|ms)s?(id|idx|index|no|nr|num|number)?(in)?(m?s|secs?|seconds)?",
        )
    ),
}
WORDS = {  # What one word of a name tells.
    "video": "videos?",
    "caption": "(caption|sentence|description|reference)s?",
    "split": "splits?|subset|partition|train|test|val",
    "edge": "(start|begin|end|stop)((time|frame|ms|milli|min|sec).*)?|onset",
    "asker": "user|system|question",
    "draft": "drafts?",
    "prediction": "(pred(s|ict|icted|ictions?)?|gen|generat(ed|ions?)|hyps?|hypothes[ie]s|outputs?|"
    f"cands?|candidates?|responses?|resps){_OF_TEXT}",
    "reference": "(refs?|references?|gts?|gold|golden|ground|(ground)?truth|true|targets?|human|"
    f"expected){_OF_TEXT}",
    "about": "ids?|idx|index|n|num|number|count|len|length|lang|language|date|at|by|author|source|"
    "type|score|tokens|url|path|file|dir",
    "no prediction": "time|(log)?probs?|conf|confidence|hash|prompt|instruction|query",
    "no time": "size|shape|dims?|resolution|res|width|height|b?box|scores?|ratio|.*ids?|idx|index|"
    "labels?|annotators?|workers?|tokens|words|chars?|len|length|date|year|ages?|count|rating|"
    "rank|votes|likes|category|class(es)?|conf|weights?",
}
_COLUMNS = (NAMES[role].plain for role in ("video", "caption", "split", "group", "start", "end"))
_HEADING = re.compile("|".join(chain(*_COLUMNS, NAMES["video"].loose)))
UNNAMED = 9  # A name's rank is its place among a role's patterns, or else this.
TEXT, COMPOUND, ANSWER, PROMPT = 2, 4, 5, 7  # Some ranks of captions.


@lru_cache(maxsize=2**16)  # It is asked of every row's first cell, which is mostly a video's name.
def heading_key(heading: str) -> str:
    return re.sub(r"[\W_]+", "", heading.lower())


def heading_words(heading: str) -> list[str]:
    return [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", heading)]


def has_word(kinds: str, *headings: str) -> bool:
    """`kinds` has keys of `WORDS`, parted by bars."""
    pattern = "|".join(WORDS[kind] for kind in kinds.split("|"))
    return any(re.fullmatch(pattern, word) for each in headings for word in heading_words(each))


@lru_cache(maxsize=2**12)
def rank(role: str, heading: str) -> int:
    key, names = heading_key(heading)[:60], NAMES[role].plain + NAMES[role].loose
    found = next((n for n, name in enumerate(names) if re.fullmatch(name, key)), UNNAMED)
    if role == "caption" and found == COMPOUND:  # Not caption_id, nor a sentence about a caption.
        return UNNAMED if has_word("about", heading) or len(heading.split()) > 4 else found
    return found


def suggests(role: str, *headings: str) -> bool:
    """Whether any of the headings is a name for the role, if only a loose one."""
    return any(rank(role, heading) < UNNAMED for heading in headings)


def names(role: str, *headings: str) -> bool:
    """Whether any of the headings is a plain name for the role."""
    return any(rank(role, heading) < len(NAMES[role].plain) for heading in headings)


@lru_cache(maxsize=2**16)
def is_heading(cell: str) -> bool:
    return bool(_HEADING.fullmatch(heading_key(cell)))


def unit_in(heading: str) -> str | None:
    """The unit that a time's name tells, unless it is seconds."""
    if "frame" in (key := heading_key(heading)):
        return "frames"
    return "milliseconds" if re.search(f"(?<!h){_MILLISECONDS}$", key) else None
