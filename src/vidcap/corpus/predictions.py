"""Read anyone's predictions, by the steps that read references, and match them to a corpus."""

import difflib
import logging
import re
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from vidcap.config.annotations import Columns
from vidcap.corpus.assemble import segment_id
from vidcap.corpus.captions import MARKER
from vidcap.corpus.checks import looks_serialised
from vidcap.corpus.clips import Clip, Corpus
from vidcap.corpus.containers import listings
from vidcap.corpus.containers.printed import printed_listing
from vidcap.corpus.containers.sidecars import sidecars
from vidcap.corpus.document import Document, Entry
from vidcap.corpus.entries import listing_entries
from vidcap.corpus.gather import SUFFIXES, gather
from vidcap.corpus.headings import names
from vidcap.corpus.listing import Listing, Wanted, list_of
from vidcap.corpus.names import folders, normal_name, sidecar_stem, without_extension
from vidcap.corpus.unnest import fields_of
from vidcap.corpus.values import MAX_CAPTION_CHARACTERS, clean, mostly
from vidcap.errors import VidcapError
from vidcap.files.sidecar_ledger import LEDGER, SidecarLedger

logger = logging.getLogger(__name__)

_SAME_TIME = 0.051  # Seconds: scripts round the references' times to a tenth.


def read_predictions(
    path: Path,
    corpus: Corpus,
    columns: Columns | None = None,
    ids: Path | None = None,
    unlabelled: bool = False,
) -> dict[str, str]:
    """One caption for each predicted clip, by the corpus's id.

    `ids` lists the clips of a file that has only captions. A clip must have references, unless
    `unlabelled` allows it none. One whose caption is withheld, or whose video failed, gets an
    empty caption: leaving it out would raise the scores.
    """
    clips = _Clips(corpus, unlabelled)
    document, entries = _entries(path, Wanted(columns or Columns(), True, clips.knows), ids)
    # No caption and no times, as in the record of an error, leave the rest of a video empty.
    blanks = [each for each in entries if each.start is None and not any(each.captions)]
    entries = [each for each in entries if each.start is not None or any(each.captions)]
    captions, places = dict[str, str](), dict[str, str]()
    for entry, clip in zip(entries, clips.match(entries, document), strict=True):
        if clip.id in captions:
            problem = f'"{entry.video}" already has a caption ({places[clip.id]}). Keep one.'
            raise document.error(problem, entry.place)
        captions[clip.id], places[clip.id] = _caption(entry, document), entry.place
    for entry in blanks:
        for clip in clips.parts(entry.video) or clips.match([entry], document):
            captions.setdefault(clip.id, "")
    if not captions:
        raise document.error("there are no predictions here. Check that it is the right file.")
    if empty := [id for id, caption in captions.items() if not caption]:
        problem = "are empty, withheld or failed, and score 0"
        document.warn(f'{len(empty)} captions, such as that of "{empty[0]}", {problem}.')
    if odd := [id for id, c in captions.items() if looks_serialised(c) or MARKER.search(c)]:
        problem = "look serialised, or hold a tokeniser's markers, and are scored as they stand"
        document.warn(f'{len(odd)} captions, such as that of "{odd[0]}", {problem}.')
    copied = sum(caption in clips.by_id[id].captions for id, caption in captions.items())
    if len(captions) > 2 and copied == len(captions):
        document.warn("every caption is one of its own references. Is this file among them?")
    for warning in document.warnings:
        logger.warning(warning)
    return captions


def has_own_segments(path: Path, corpus: Corpus, columns: Columns | None, ids: Path | None) -> bool:
    """Whether a video whose references are of segments has a caption of some other segment."""
    clips = _Clips(corpus, unlabelled=False)
    if not clips.segments:
        return False
    _, entries = _entries(path, Wanted(columns or Columns(), True, clips.knows), ids)
    return any(e.end is not None and clips.parts(e.video) and not clips.find(e) for e in entries)


def read_timelines(
    path: Path, corpus: Corpus, columns: Columns | None = None, ids: Path | None = None
) -> dict[str, list[tuple[float, float, str]]]:
    """The start, end and caption of each predicted segment, by `video_of` its references.

    A video that failed, or is listed with no segments, has none: leaving it out would raise the
    scores.
    """
    clips = _Clips(corpus, unlabelled=False)
    document, entries = _entries(path, Wanted(columns or Columns(), True, clips.knows), ids)
    listed = document.json.get("results", document.json) if isinstance(document.json, dict) else {}
    if isinstance(listed, dict):
        entries += [Entry(name) for name, own in listed.items() if own == [] and clips.parts(name)]
    timelines: dict[str, list[tuple[float, float, str]]] = {}
    for entry in entries:
        if not (parts := clips.parts(entry.video)):
            problem = f'"{entry.video}" has no timed references. Add them, or leave it out.'
            raise document.error(problem, entry.place)
        clips.check_folder(entry, parts[0], document)
        own, (start, end) = timelines.setdefault(video_of(parts[0]), []), entry.span
        if start is not None and end is not None:
            own.append((start, end, _caption(entry, document)))
        elif any(entry.captions):
            problem = f'a caption of "{entry.video}" has no end. Give each its start and end.'
            raise document.error(problem, entry.place)
    if not timelines:
        raise document.error("there are no predictions here. Check that it is the right file.")
    for warning in document.warnings:
        logger.warning(warning)
    return timelines


def video_of(segment: Clip) -> str:
    return segment.id.rpartition("@")[0]


def with_predicted_segments(
    videos: Corpus, path: Path, columns: Columns | None, ids: Path | None
) -> Corpus:
    """For captions with no references: whole videos, and the segments of them that a file has."""
    whole = Corpus(tuple(clip for clip in videos.clips if clip.start is None))
    clips = _Clips(whole, unlabelled=True)
    _, entries = _entries(path, Wanted(columns or Columns(), True, clips.knows), ids)
    found = {clip.id: clip for clip in videos.clips}
    for entry in entries:
        start, end = entry.span
        if start is not None and (clip := clips.find(entry)):
            id = segment_id(clip.id, start, end)
            found[id] = replace(clip, id=id, start=start, end=end)
    return Corpus(tuple(found.values()))


def _entries(path: Path, wanted: Wanted, ids: Path | None) -> tuple[Document, list[Entry]]:
    documents = gather([path], SUFFIXES) + _never_written(path, wanted)
    is_one_file = len(documents) == 1 and not _is_for_one_video(documents[0], wanted)
    if not is_one_file and (found := sidecars(documents, wanted)):
        held, document = [found[0]], found[0].document
    elif is_one_file and (printed := printed_listing(documents[0], wanted)):
        held, document = [printed], printed.document
    elif ids and _is_bare(document := _only(path, documents), wanted):
        held = [list_of("caption", document).of_videos(_only(ids, gather([ids], SUFFIXES)))]
        wanted = replace(wanted, columns=Columns())
    else:
        held = listings(document := _only(path, documents), wanted)
        if ids and len(held) == 1 and not _names_clips(held[0], wanted):
            held = [held[0].of_videos(_only(ids, gather([ids], SUFFIXES)))]
    for item in (item for listing in held for item in listing.items.values()):
        if item.get("error") and item.get("caption", True) is None:  # Its video ends there.
            item.update(start=None, end=None)
    entries = [entry for listing in held for entry in listing_entries(listing, wanted)]
    if document.bad_rows:  # Leaving one out would change the score.
        raise VidcapError(document.bad_rows[0])
    return document, entries


def _never_written(path: Path, wanted: Wanted) -> list[Document]:
    """An empty file for each video that `vidcap caption` gave none in this folder."""
    if not (path := path.expanduser()).is_dir():
        return []
    root = path.resolve()
    folders = [*root.parents, *(ledger.parent for ledger in root.rglob(LEDGER))]
    absent = {file for folder in folders for file in SidecarLedger(folder).absent()}
    names = sorted(str(path / f.relative_to(root)) for f in absent if f.is_relative_to(root))
    return [Document(name, b"", False) for name in names if wanted.is_clip(sidecar_stem(name))]


def _only(path: Path, documents: list[Document]) -> Document:
    if len(documents) != 1:
        raise VidcapError(f"{path} holds {len(documents)} files that could be meant. Name one.")
    return documents[0]


def _is_for_one_video(document: Document, wanted: Wanted) -> bool:
    is_text = not document.named and document.name.lower().endswith(".txt")
    return document.is_subtitles or (is_text and wanted.is_clip(sidecar_stem(document.name)))


def _names_clips(listing: Listing, wanted: Wanted) -> bool:
    return bool(wanted.columns.video) or any(
        names("video", each.key) or each.mostly(lambda n: type(n) is str and wanted.is_clip(n))
        for each in fields_of(list(listing.items.values())[:20])
    )


def _is_bare(document: Document, wanted: Wanted) -> bool:
    """Whether it lists captions and names no clip, as only some of the files compared may."""
    if (content := document.json) is not None:
        return isinstance(content, list) and all(isinstance(c, str | None) for c in content)
    rows = [re.split(r"[\t,;|]", line) for line in document.lines if line]
    has_ids = not rows or mostly(lambda row: any(map(wanted.is_clip, row)), rows)
    return not (has_ids or Wanted(predictions=True).is_under(rows[0]))


def _caption(entry: Entry, document: Document) -> str:
    if len(entry.captions) > 1:
        problem = f"this should be one caption, not {len(entry.captions)}. Keep the best."
        raise document.error(problem, entry.place)
    if len(caption := "".join(entry.captions)) > MAX_CAPTION_CHARACTERS:
        limit = f"{MAX_CAPTION_CHARACTERS:,} characters"
        raise document.error(f"the caption has over {limit}. Shorten it.", entry.place)
    return clean(caption)


class _Clips:
    """The clips that may be predicted, by all their names."""

    def __init__(self, corpus: Corpus, unlabelled: bool) -> None:
        self.by_id = {clip.id: clip for clip in corpus.clips if clip.captions or unlabelled}
        self.folders = {folder for clip in corpus.clips for folder in folders(clip.video)}
        self.named = {n: self.by_id[id] for n, id in corpus.aliases.items() if id in self.by_id}
        self.named |= self.by_id
        self.segments: dict[str, list[Clip]] = defaultdict(list)
        for clip in self.by_id.values():
            if clip.start is not None:
                self.segments[video_of(clip)].append(clip)

    def knows(self, name: str) -> bool:
        return any(each in self.named or each in self.segments for each in _spellings(name))

    def parts(self, video: str) -> list[Clip]:
        """A video's segments."""
        return next(filter(None, map(self.segments.get, _spellings(video))), [])

    def match(self, entries: list[Entry], document: Document) -> list[Clip]:
        if nameless := [entry for entry in entries if not entry.video]:
            problem = "no video is named. Give every caption its video's id."
            raise document.error(problem, nameless[0].place)
        found = [(entry, self.find(entry)) for entry in entries]
        if unknown := [entry for entry, clip in found if clip is None]:
            raise document.error(self._why_unknown(unknown, len(entries)), unknown[0].place)
        spans = defaultdict(set)
        for entry, clip in found:
            assert clip is not None
            self.check_folder(entry, clip, document)
            spans[clip.id].add(entry.span)
            if len(spans[clip.id]) > 1 and clip.start is None:
                problem = "has captions of several segments, but references of the whole video"
                raise document.error(f'"{entry.video}" {problem}. Give it one.', entry.place)
        return [clip for _, clip in found if clip]

    def check_folder(self, entry: Entry, clip: Clip, document: Document) -> None:
        stated, real = folders(normal_name(entry.video)), folders(clip.video)
        if real - stated and (stated - real) & self.folders:
            problem = f'"{entry.video}" has no references: "{clip.video}" is in another folder.'
            raise document.error(f"{problem} Add them, or leave it out.", entry.place)

    def find(self, entry: Entry) -> Clip | None:
        start, end = entry.span
        for name in _spellings(entry.video):
            segments = self.segments.get(name, [])
            if start is not None and segments:
                nearest = min(segments, key=lambda clip: _distance(clip, start, end))
                return nearest if _distance(nearest, start, end) <= _SAME_TIME else None
            if name in self.named:
                return self.named[name]
        return None

    def _why_unknown(self, unknown: list[Entry], total: int) -> str:
        entry = unknown[0]
        name = segment_id(entry.video, *entry.span)
        nearest = difflib.get_close_matches(name[:200], self.named, n=1, cutoff=0)
        example = f' The nearest id that has any is "{nearest[0]}".' if nearest else ""
        advice = "Add their annotations, or leave them out."
        if not any(clip.captions for clip in self.by_id.values()):
            return f'"{name[:80]}" is none of the videos, nor are {len(unknown) - 1} more.{example}'
        if self.knows(entry.video):
            advice = (
                "Its video's references are of segments, and a caption is scored only on one of "
                "those: give its start and end. `vidcap score` also takes a model's own segments."
            )
        count = f"{len(unknown)} of {total} ids have none"
        return f'"{name[:80]}" has no references ({count}). {advice}{example}'


def _distance(clip: Clip, start: float, end: float | None) -> float:
    return max(abs((clip.start or 0) - start), abs((clip.end or -1) - (end or -1)))


def _spellings(name: str) -> list[str]:
    """A name may have folders that the id lacks, and an extension."""
    spellings, rest = [name.strip()], normal_name(clean(name[:1000]))
    while rest:
        spellings += [rest, without_extension(rest)]
        rest = rest.partition("/")[2]
    return spellings
