"""The steps put together: a listing's fields get roles, and its items become rows, then entries."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from itertools import groupby

from vidcap.corpus.document import BadRowError, Entry, UnknownLayoutError
from vidcap.corpus.doubts import check_merging, doubts
from vidcap.corpus.headings import NAMES, PROMPT, has_word, heading_key, suggests, unit_in
from vidcap.corpus.listing import Item, Listing, Wanted
from vidcap.corpus.roles import CLIP, Roles
from vidcap.corpus.times import Timing, infer_unit, is_time, timing_of, unit_doubt
from vidcap.corpus.unnest import Field, Frames, Row, fields_of, rows_of, tidy, tree_of
from vidcap.corpus.values import MAX_CAPTION_CHARACTERS, as_text, clean, is_file, word_count


def listing_entries(listing: Listing, wanted: Wanted) -> list[Entry]:
    """In the items' order. Those with other names for their fields get roles of their own."""

    @cache
    def shape(keys: tuple[str, ...]) -> frozenset[str]:
        known = (k for k in keys if has_word("prediction", k) or any(suggests(r, k) for r in NAMES))
        return frozenset(known)

    parts: dict[object, dict[str, Item]] = defaultdict(dict)
    with listing.document.within_depth():
        for place, item in listing.items.items():
            parts[shape(tuple(item))][place] = {key: tidy(value) for key, value in item.items()}
        fields = fields_of(item for part in parts.values() for item in part.values())
        found = [Roles(replace(listing, items=p), fields, wanted) for p in parts.values() or [{}]]
        odd = [each for each in found if not ({"video", "caption"} <= {*each} or _is_list(each))]
        if odd and not any({"video", "caption"} <= {*each} for each in found):
            raise _refusal(odd[0])
        for each in (each for each in odd if "video" in each and not wanted.predictions):
            place, shown = next(iter(each.listing.items)), ", ".join(map(str, each.fields))
            listing.document.warn(f"{place} has no `caption`, only {shown}.")
        entries = [entry for roles in found for entry in _read(roles)]
    order = {place: number for number, place in enumerate(listing.items)} if found[1:] else None
    return sorted(entries, key=lambda entry: order[entry.place]) if order else entries


def _read(roles: Roles) -> list[Entry]:
    document, unit = roles.listing.document, "seconds"
    entries, timings = _entries(roles)
    if roles.is_timed:
        entries, unit = _in_seconds(entries, timings, roles)
    if "video" in roles and not roles.wanted.predictions:
        check_merging(roles)
        document.warn(*doubts(roles, sum(len(entry.captions) for entry in entries)))
    notes = dict.fromkeys(CLIP[1:], "" if unit == "seconds" else f" (in {unit})")
    notes["caption"] = roles.style.note
    read = {role: ", ".join(map(str, each)) + notes.get(role, "") for role, each in roles.items()}
    ignored = [str(f) for f in roles.fields if str(f) and not any(f in v for v in roles.values())]
    document.describe(roles.listing.container, read, ignored)
    return entries


def _entries(roles: Roles) -> tuple[list[Entry], list[Timing]]:
    listing, tree, entries, timings = roles.listing, tree_of(roles), [], []
    file, is_timed, folders = listing.document.name, roles.is_timed, dict[str, Frames]()
    texts = roles.keys() & {"video", "split", "group", "id"}

    def entry(row: Row, place: str) -> Entry:
        if isinstance(frames := row.get("video"), Frames):
            row["video"] = frames.folder(folders)
        row |= {role: as_text(row[role]).strip() for role in texts if role in row}
        split, group, id = row.get("split") or listing.split, row.get("group"), row.get("id")
        captions = row.get("caption", [])
        return Entry(row.get("video", ""), captions, split, group, None, None, id, file, place)

    for place, item in _runs(roles):
        try:
            rows = rows_of(item, tree, roles.style.texts)
        except BadRowError as error:
            listing.document.leave_out(error, place)
            continue
        for row in rows:
            try:
                found = entry(row, place)
                timings += [timing_of(row, roles.wanted.columns.fps)] if is_timed else []
                entries.append(found)
            except BadRowError as error:
                listing.document.leave_out(error, place)
    return entries, timings


def _runs(roles: Roles) -> Iterator[tuple[str, Item]]:
    """Neighbouring rows of one clip as one item, which makes a long table quicker to read."""
    captions, fields = roles.get("caption", []), [f for each in roles.values() for f in each]
    is_flat = all(not f.parent and set(map(type, f.values)) <= {str, int} for f in fields)
    if roles.wanted.predictions or not (is_flat and len(captions) == 1):
        yield from roles.listing.items.items()
        return
    key, others = captions[0].key, [field.key for field in fields if field not in captions]

    def clip(pair: tuple[str, Item]) -> object:  # A caption that is too long keeps its place.
        is_long = len(str(pair[1].get(key))) > MAX_CAPTION_CHARACTERS
        return pair if is_long else list(map(pair[1].get, others))

    for _, run in groupby(roles.listing.items.items(), clip):
        places, items = zip(*run, strict=True)
        yield places[0], items[0] | {key: [str(each.get(key, "")) for each in items]}


def _in_seconds(found: list[Entry], timings: list[Timing], roles: Roles) -> tuple[list[Entry], str]:
    """The entries with their segments, and the unit that those were in."""
    columns, document, timed = roles.wanted.columns, roles.listing.document, []
    field = (roles.get("segment") or roles["start"])[0]
    told = columns.unit or unit_in(field.key) or ("frames" if columns.fps else None)
    ended = [each for each in timings if each.end is not None]
    unit = told or infer_unit(ended)
    if doubt := unit_doubt(ended, unit, bool(told)):
        frames = roles.wanted.to_paste(unit="frames", **({} if ended[0].fps else {"fps": 30}))
        document.warn(f"{doubt} If they are not in {unit}, say so, as in {frames}.")
    for entry, timing in zip(found, timings, strict=True):
        try:
            start, end = timing.in_seconds(unit)
            timed.append(entry._replace(start=start, end=end))
        except BadRowError as error:
            document.leave_out(error, entry.place)
    return timed, unit


def _is_list(roles: Roles) -> bool:
    rest = [field for field in roles.unread if heading_key(str(field)) not in ("", "id")]
    are_facts = "split" in roles and not any(field.has_words(2) for field in rest)
    return "video" in roles and (are_facts or not rest) and not roles.wanted.predictions


def _refusal(roles: Roles) -> UnknownLayoutError:
    document, wanted, guess = roles.listing.document, roles.wanted, _guess(roles)
    advice = f"\nThis would probably work: {wanted.to_paste(**guess)}" if guess else ""
    names = clean(",".join(map(str, roles.fields)))[:300]
    if wanted.predictions:
        problem = (
            "no column holds predictions, by its name or its place. References are not scored "
            f"as captions. Its columns are: {names}"
            if "video" in roles
            else "no ids and captions were found, so there are no predictions here. Give COCO "
            "results, a JSON object of id: caption, lines of id<TAB>caption, or `ids` (--ids)."
        )
        return UnknownLayoutError(str(roles.listing.error(problem + advice)))
    if not (names or document.lines or document.is_workbook or document.is_parquet):
        return UnknownLayoutError(f"{document.name} is empty. Check that it is the right file.")
    seen = f"Its fields are: {names}" if names else f"It starts: {clean(document.text[:200])[:80]}"
    return UnknownLayoutError(
        f"{document.name} holds no annotations in a known format, such as CSV or JSON: no field is "
        f"plainly the {'video' if 'caption' in roles else 'caption'}. {seen}{advice}"
    )


def _guess(roles: Roles) -> dict[str, Field]:
    """The mapping that would probably work: the wordiest field, and the likeliest name."""

    def words(field: Field) -> float:
        others = "asker|reference" if roles.wanted.predictions else "asker"
        asks = field.rank("caption") == PROMPT or has_word(others, *field.path)
        return sum(map(word_count, field.sample)) / (len(field.sample) or 1) / (100 if asks else 1)

    def unlike_a_name(field: Field) -> tuple[bool, int, bool]:
        return not field.mostly(is_file), field.rank("video"), field.mostly(is_time)

    captions = roles.get("caption") or sorted(filter(words, roles.unread), key=words)[::-1]
    others = (field for field in roles.unread if field not in captions[:1])
    videos = roles.get("video") or sorted(others, key=unlike_a_name)
    return {"video": videos[0], "caption": captions[0]} if videos and captions else {}
