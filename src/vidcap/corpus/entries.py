"""The steps put together: a listing's fields get roles, and its items become rows, then entries."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import groupby
from operator import itemgetter
from posixpath import dirname

from vidcap.config.base import suggestion
from vidcap.corpus.document import BadRowError, Entry, UnknownLayoutError
from vidcap.corpus.doubts import caption_doubts, check_unread
from vidcap.corpus.headings import PROMPT, REFERENCE, has_word, heading_key, unit_in
from vidcap.corpus.listing import Item, Listing, Wanted
from vidcap.corpus.names import normal_name
from vidcap.corpus.roles import CLIP, Shape, called, stated
from vidcap.corpus.times import infer_unit, is_time, timing_of, unit_doubt
from vidcap.corpus.unnest import Field, Frames, Row, fields_of, rows_of, tidy_items
from vidcap.corpus.values import MAX_CAPTION_CHARACTERS, as_text, clean, is_file, word_count

Rows = Iterable[tuple[str, Row]]  # Each with its item's place.


def listing_entries(listing: Listing, wanted: Wanted) -> list[Entry]:
    """In the items' order."""
    document, entries = listing.document, []
    read: dict[str, dict[str, None]] = defaultdict(dict)
    with document.within_depth():
        tidy_items(listing.items.values())
        fields = fields_of(listing.items.values())
        shapes = _shapes(listing, fields, wanted)
        if not wanted.predictions:
            check_unread(shapes)
        for shape in shapes:
            rows: Rows = rows_of(_joined(shape), shape.roles, shape.style.texts, document.leave_out)
            rows, unit = _in_seconds(rows, shape)
            entries += (own := list(_entries(rows, shape)))
            if not (wanted.predictions or wanted.columns.caption):
                for doubt in caption_doubts(shape, sum(len(entry.captions) for entry in own)):
                    document.warn(doubt)
            notes = dict.fromkeys(CLIP[1:], "" if unit == "seconds" else f" (in {unit})")
            notes["caption"] = shape.style.note
            for role, each in shape.roles.items():
                read[role] |= dict.fromkeys(f"{field}{notes.get(role, '')}" for field in each)
    used = {field for shape in shapes for each in shape.roles.values() for field in each}
    ignored = [str(field) for field in fields if field not in used and str(field)]
    document.describe(
        listing.container, {r: ", ".join(names) for r, names in read.items()}, ignored
    )
    if len(shapes) > 1:
        order = {place: number for number, place in enumerate(listing.items)}
        entries.sort(key=lambda entry: order[entry.place])
    return entries


def _shapes(listing: Listing, fields: list[Field], wanted: Wanted) -> list[Shape]:
    """Some items must have videos and captions, unless all just list videos."""
    for role, name in stated(wanted.columns):
        if not called(name, fields) and any(field.has_words(2) for field in fields):
            hint = suggestion(name, [clean(str(field)) for field in fields])
            problem = f'it has no field "{name}", which is given as the {role}. {hint}'
            raise UnknownLayoutError(str(listing.document.error(problem)))
    alike: dict[tuple[str, ...], dict[str, Item]] = defaultdict(dict)
    for place, item in listing.items.items():
        alike[tuple(item)][place] = item
    shapes = [
        Shape(items, [field for field in fields if field.path[0] in keys], listing, wanted)
        for keys, items in (alike or {(): {}}).items()
    ]
    lacking = [shape for shape in shapes if not {"video", "caption"} <= shape.roles.keys()]
    odd = [shape for shape in lacking if wanted.predictions or not _lists_videos(shape)]
    if odd and len(lacking) == len(shapes):
        raise _refusal(odd[0])
    for shape in odd:
        if "video" in shape.roles and not wanted.predictions:
            place, shown = next(iter(shape.items)), ", ".join(map(str, shape.fields))
            listing.document.warn(f"{place} has no `caption`, only {shown}.")
    return shapes


def _lists_videos(shape: Shape) -> bool:
    rest = [field for field in shape.unread if heading_key(str(field)) not in ("", "id")]
    are_facts = "split" in shape.roles and not any(field.has_words(2) for field in rest)
    return "video" in shape.roles and (are_facts or not rest)


def _refusal(shape: Shape) -> UnknownLayoutError:
    document, wanted, guess = shape.listing.document, shape.wanted, _guess(shape)
    advice = f"\nThis would probably work: {wanted.to_paste(**guess)}" if guess else ""
    names = clean(",".join(map(str, shape.fields)))[:300]
    if wanted.predictions:
        problem = "no ids and captions were found, so there are no predictions here."
        if "video" in shape.roles and names.startswith("1,2"):
            problem = (
                f"it has {len(shape.fields)} columns and no header, so the caption's is not plain."
            )
        elif "video" in shape.roles and has_word(REFERENCE, names):
            problem = "no column holds predictions, and references are not scored."
        problem += " Give COCO results, a JSON object of id: caption, or lines of id<TAB>caption."
        if "video" not in shape.roles:
            problem += " If it names no clips, list them in its order, as `ids` (or --ids)."
        return UnknownLayoutError(str(shape.error(problem + advice)))
    if not (names or document.text.strip() or document.is_workbook or document.is_parquet):
        return UnknownLayoutError(f"{document.name} is empty. Check that it is the right file.")
    if (kind := document.name.rpartition(".")[2].lower()) in ("xml", "yaml", "yml", "eaf"):
        return UnknownLayoutError(f"{document.name}: {kind} is not read. Save it as JSON or CSV.")
    seen = f"Its fields are: {names}" if names else f"It starts: {clean(document.text[:200])[:80]}"
    return UnknownLayoutError(
        f"{document.name} holds no annotations in a known format: no field is plainly the "
        f"{'video' if 'caption' in shape.roles else 'caption'}. {seen}{advice}"
    )


def _guess(shape: Shape) -> dict[str, Field]:
    """The mapping that would probably work: the wordiest field, and the likeliest name."""

    def words(field: Field) -> float:
        asks = field.rank("caption") == PROMPT or has_word("user|question", *field.path)
        asks |= shape.wanted.predictions and has_word(REFERENCE, *field.path)
        return sum(map(word_count, field.sample)) / (len(field.sample) or 1) / (100 if asks else 1)

    def unlike_a_name(field: Field) -> tuple[bool, int, bool]:
        return not field.mostly(is_file), field.rank("video"), field.mostly(is_time)

    captions = shape.roles.get("caption") or sorted(filter(words, shape.unread), key=words)[::-1]
    others = (field for field in shape.unread if field not in captions[:1])
    videos = shape.roles.get("video") or sorted(others, key=unlike_a_name)
    return {"video": videos[0], "caption": captions[0]} if videos and captions else {}


def _joined(shape: Shape) -> dict[str, Item]:
    """Neighbouring rows of one clip as one item, which makes a long table much quicker."""
    captions = shape.roles.get("caption", [])
    others = [f for each in shape.roles.values() for f in each if f not in captions]
    are_plain = all(not f.parent and set(map(type, f.values)) <= {str, int} for f in others)
    if (
        shape.wanted.predictions
        or len(captions) != 1
        or captions[0].parent
        or not (others and are_plain)
    ):
        return shape.items
    (caption,) = captions
    if any(type(v) is not str or len(v) > MAX_CAPTION_CHARACTERS for v in caption.values):
        return shape.items
    clip, joined = itemgetter(*(field.key for field in others)), {}
    for _, run in groupby(shape.items.items(), lambda pair: clip(pair[1])):
        (place, item), *more = run
        joined[place] = (
            item | {caption.key: [item[caption.key], *(each[caption.key] for _, each in more)]}
            if more
            else item
        )
    return joined


def _in_seconds(rows: Rows, shape: Shape) -> tuple[Rows, str]:
    """The rows whose times can be read, each with its `span`; and the unit that they were in."""
    if not shape.is_timed:
        return rows, "seconds"
    columns, document, timed, converted = shape.wanted.columns, shape.listing.document, [], []
    for place, row in rows:
        try:
            timed.append((place, row, timing_of(row, columns.fps)))
        except BadRowError as error:
            document.leave_out(error, place)
    timings = [timing for *_, timing in timed if timing.end is not None]
    (field,) = shape.roles.get("segment") or shape.roles["start"]
    told = columns.unit or unit_in(field.key) or ("frames" if columns.fps else None)
    unit = told or infer_unit(timings)
    if doubt := unit_doubt(timings, unit, bool(told)):
        frames = shape.wanted.to_paste(unit="frames", **({} if timings[0].fps else {"fps": 30}))
        document.warn(f"{doubt} If they are not in {unit}, say so, as in {frames}.")
    for place, row, timing in timed:
        try:
            converted.append((place, row | {"span": timing.in_seconds(unit)}))
        except BadRowError as error:
            document.leave_out(error, place)
    return converted, unit


def _entries(rows: Rows, shape: Shape) -> Iterator[Entry]:
    listing, folders = shape.listing, dict[str, Frames]()
    for place, row in rows:
        try:
            if isinstance(row.get("video"), Frames):
                row["video"] = _folder(row["video"], folders)
            video, split, group, id = [
                as_text(row[role]).strip() if role in row else None
                for role in ("video", "split", "group", "id")
            ]
        except BadRowError as error:
            listing.document.leave_out(error, place)
            continue
        start, end = row.get("span", (None, None))
        captions, split = row.get("caption", []), split or listing.split
        yield Entry(
            video or "", captions, split, group, start, end, id, listing.document.name, place
        )


def _folder(frames: Frames, folders: dict[str, Frames]) -> str:
    """A list of frames stands for the folder that holds them."""
    folder, *others = {dirname(normal_name(frame)) for frame in frames}
    if others or not folder or folders.setdefault(folder, frames) != frames:
        raise BadRowError(
            f'its video is a list of frames, from "{frames[0]}" on, that have no folder to '
            "themselves. Put each clip's frames in a folder of its own."
        )
    return folder
