"""The steps put together: a table's records are expanded, mapped, unnested and made entries."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from operator import itemgetter

from vidcap.config.base import suggestion
from vidcap.corpus.captions import CaptionStyle
from vidcap.corpus.containers.base import Record, Request, Table
from vidcap.corpus.document import BadRowError, Entry, UnknownLayoutError
from vidcap.corpus.field_checks import field_warnings, time_warnings
from vidcap.corpus.fields import (
    Mapper,
    Roles,
    dotted,
    stated_names,
    stated_paths,
    suggested,
    to_paste,
)
from vidcap.corpus.headings import REFERENCE, has_word, heading_key, unit_in
from vidcap.corpus.times import Timing, infer_unit, number, per_second, positive
from vidcap.corpus.unnest import Fields, Row, expand_records, fields_of, tree_of, unnest
from vidcap.corpus.values import MAX_CAPTION_CHARACTERS, as_text, clean, is_prose

Numbered = list[tuple[int, Row]]  # Each with its record's index in the table.


def table_entries(table: Table, request: Request) -> list[Entry]:
    """Records with the same keys are mapped together. The entries keep the records' order."""
    with table.document.within_depth():
        return _table_entries(table, request)


def _table_entries(table: Table, request: Request) -> list[Entry]:
    alike = defaultdict(list)
    for index, record in enumerate(table.records):
        alike[tuple(record)].append(index)
    groups = []
    for indices in alike.values():
        records = [table.records[index] for index in indices]
        expand_records(records)
        place = table.header or table.places[indices[0]]
        groups.append((indices, Mapper(fields_of(records), table, place, request)))
    mappers = [mapper for _, mapper in groups]
    _check_stated(
        {p: values for each in mappers for p, values in each.fields.items()}, table, request
    )
    for mapper in mappers:
        mapper.map()
    _check_mapped(mappers, table, request)

    numbered: list[tuple[int, Entry]] = []
    described: dict[str, dict[str, None]] = defaultdict(dict)
    for indices, mapper in groups:
        notes: dict[str, str] = {}
        rows = _rows(indices, mapper, notes)
        numbered += _entries(_in_seconds(rows, mapper, notes), table)
        for role, paths in mapper.roles.items():
            described[role] |= dict.fromkeys(dotted(path) + notes.get(role, "") for path in paths)
    if not request.predictions:
        for mapper in sorted(mappers, key=lambda each: len(each.fields), reverse=True)[:100]:
            for warning in field_warnings(mapper):
                table.document.warn(warning)
    table.document.describe(
        table.container,
        {role: ", ".join(names) for role, names in described.items()},
        list(dict.fromkeys(dotted(path) for each in mappers for path in _unread(each))),
    )
    if len(groups) > 1:
        numbered.sort(key=itemgetter(0))
    return [entry for _, entry in numbered]


def _unread(mapper: Mapper) -> list[tuple[str, ...]]:
    read = {path for paths in mapper.roles.values() for path in paths}
    return [path for path in mapper.fields if path not in read and dotted(path)]


def _check_stated(fields: Fields, table: Table, request: Request) -> None:
    """Refuse a mapping that names a field which isn't there. A list of videos needs no more."""
    if not any(is_prose(values, 2) for values in fields.values()):
        return
    for role, names in stated_names(request.columns).items():
        for name in names:
            if not stated_paths(name, fields):
                hint = suggestion(name, [clean(dotted(path)) for path in fields])
                problem = f'it has no field "{name}", which is given as the {role}. {hint}'
                raise UnknownLayoutError(str(table.document.error(problem)))


def _check_mapped(mappers: Sequence[Mapper], table: Table, request: Request) -> None:
    """Some records must have videos and captions, unless all just list videos."""

    def lists_videos(mapper: Mapper) -> bool:
        rest = [path for path in mapper.free if heading_key(dotted(path)) not in ("", "id")]
        facts = not any(is_prose(mapper.fields[path], 2) for path in rest)
        return "video" in mapper.roles and (not rest or ("split" in mapper.roles and facts))

    complete = [each for each in mappers if {"video", "caption"} <= each.roles.keys()]
    if not complete and (request.predictions or not mappers or not all(map(lists_videos, mappers))):
        raise _refusal(mappers[0] if mappers else None, table, request)
    for mapper in mappers:
        if mapper not in complete and "video" in mapper.roles and not lists_videos(mapper):
            fields = ", ".join(map(dotted, mapper.fields))
            table.document.warn(f"{mapper.place} has no `caption`, only {fields}.")


def _refusal(mapper: Mapper | None, table: Table, request: Request) -> UnknownLayoutError:
    document, fields = table.document, mapper.fields if mapper else {}
    guess = suggested(fields)
    if mapper and guess:
        known = guess | {r: dotted(mapper.roles[r][0]) for r in guess if r in mapper.roles}
        guess = known if known["video"] != known["caption"] else guess
    if guess and request.predictions:
        (videos, *_) = (fields[path] for path in fields if dotted(path) == guess["video"])
        guess = guess if any(request.is_clip(str(name)) for name in videos[:20]) else {}
    advice = f"\nThis would probably work: {to_paste(guess, request)}" if guess else ""
    lacking = "caption" if not mapper or "video" in mapper.roles else "video"
    if request.predictions:
        if mapper and table.implied:
            problem = f"it has {len(fields)} columns and no header, so the caption's is not plain."
        elif any(has_word(REFERENCE, dotted(path)) for path in fields) and lacking == "caption":
            problem = "no column holds predictions, and references are not scored."
        elif mapper or document.json is None:
            problem = "no ids and captions were found."
        else:
            problem = "there are no predictions here."
        forms = "Give COCO results, a JSON object of id: caption, or lines of id<TAB>caption."
        if not mapper or "video" not in mapper.roles:
            forms += " If it names no clips, list them in its order, as `ids` (or --ids)."
        place = mapper.place if mapper else ""
        return UnknownLayoutError(str(document.error(f"{problem} {forms}{advice}", place)))
    if not (fields or document.text.strip() or document.is_workbook or document.is_parquet):
        return UnknownLayoutError(f"{document.name} is empty. Check that it is the right file.")
    if (kind := document.name.rpartition(".")[2].lower()) in ("xml", "yaml", "yml", "eaf"):
        return UnknownLayoutError(f"{document.name}: {kind} is not read. Save it as JSON or CSV.")
    names = clean(",".join(map(dotted, fields)))[:300]
    seen = f"Its fields are: {names}" if names else f"It starts: {clean(document.text[:200])[:80]}"
    return UnknownLayoutError(
        f"{document.name} holds no annotations in a known format: no field is plainly the "
        f"{lacking}. {seen}{advice}"
    )


def _rows(indices: Sequence[int], mapper: Mapper, notes: dict[str, str]) -> Numbered:
    table, request, roles = mapper.table, mapper.request, mapper.roles
    paths = roles.get("caption", [])
    values = [value for path in paths for value in mapper.fields[path]]
    style = CaptionStyle.of(paths[0][-1] if paths else "", values, request.columns.separator)
    if request.predictions and not style.tokens:
        style = CaptionStyle()  # A model gives one caption, whatever marks are in it.
    notes["caption"] = style.note
    records: Iterator[tuple[int, Record]] = ((n, table.records[n]) for n in indices)
    if not request.predictions and _is_flat(roles, mapper.fields):
        records = _merged_runs(records, roles)
    tree, rows = tree_of(roles), []
    for index, record in records:
        try:
            rows += [(index, row) for row in unnest(record, tree, style.texts)]
        except BadRowError as error:
            table.document.leave_out(error, table.places[index])
    return rows


def _is_flat(roles: Roles, fields: Fields) -> bool:
    """Whether each record has just one caption, and all that is read of it is plain."""
    paths = [path for each in roles.values() for path in each]
    if "video" not in roles or len(roles.get("caption", ())) != 1 or max(map(len, paths)) > 1:
        return False
    plain = all(set(map(type, fields[path])) <= {str, int} for path in paths)
    return plain and max(map(len, map(str, fields[roles["caption"][0]]))) <= MAX_CAPTION_CHARACTERS


def _merged_runs(
    records: Iterator[tuple[int, Record]], roles: Roles
) -> Iterator[tuple[int, Record]]:
    """Neighbouring records of one clip as one, which makes a long table several times as quick."""
    ((caption,),) = roles["caption"]
    clip = itemgetter(*(path[0] for role in roles if role != "caption" for path in roles[role]))
    for _, run in groupby(records, lambda pair: clip(pair[1])):
        (index, first), *more = run
        if more:
            first = {**first, caption: [str(first[caption]), *(str(r[caption]) for _, r in more)]}
        yield index, first


def _in_seconds(rows: Numbered, mapper: Mapper, notes: dict[str, str]) -> Numbered:
    """The rows whose times can be read, with `start` and `end` as seconds."""
    roles, columns, table = mapper.roles, mapper.request.columns, mapper.table
    if not (paths := [*roles.get("start", ()), *roles.get("segment", ())]):
        return rows
    parsed, timings = [], []
    for index, row in rows:
        try:
            start, end = number(row.get("start")), number(row.get("end"))
            if end is None and (duration := number(row.get("duration"))) is not None:
                end = round((start or 0) + duration, 6)
        except BadRowError as error:
            table.document.leave_out(error, table.places[index])
            continue
        fps, length = _rate_and_length(row, columns.fps if isinstance(columns.fps, float) else None)
        parsed.append((index, row | {"start": start, "end": end, "fps": fps}))
        if end is not None:
            timings.append(Timing(start or 0, end, fps, length))
    told = columns.unit or unit_in(paths[0][-1]) or ("frames" if columns.fps else None)
    unit = told or infer_unit(timings)
    for warning in time_warnings(timings, unit, bool(told), mapper.request):
        table.document.warn(warning)
    if unit == "seconds":
        return parsed
    notes |= dict.fromkeys(("start", "end", "duration", "segment"), f" (in {unit})")
    converted = []
    for index, row in parsed:
        try:
            times = {edge: row[edge] for edge in ("start", "end") if row[edge] is not None}
            times = {e: round(time / per_second(unit, row["fps"]), 3) for e, time in times.items()}
            converted.append((index, row | times))
        except BadRowError as error:
            table.document.leave_out(error, table.places[index])
    return converted


def _rate_and_length(row: Mapping[str, object], fps: float | None) -> tuple[float | None, ...]:
    """Any two of a video's frame rate, length and number of frames tell the third."""
    stated, length, frames = (r in row and positive(row[r]) for r in ("fps", "length", "frames"))
    fps = fps or stated or (frames / length if frames and length else None)
    return fps, length or (frames / fps if frames and fps else None)


def _entries(rows: Numbered, table: Table) -> Iterator[tuple[int, Entry]]:
    for index, row in rows:
        place = table.places[index]
        try:
            video, split, group, alias = [
                as_text(row[role]).strip() if role in row else ""
                for role in ("video", "split", "group", "id")
            ]
        except BadRowError as error:
            table.document.leave_out(error, place)
            continue
        captions, start, end = row.get("caption", []), row.get("start"), row.get("end")
        where = table.document.name, place
        split = split or table.split or ""
        yield (
            index,
            Entry(video, captions, split or None, group or None, start, end, alias or None, *where),
        )
