"""A writer for each supported layout. It takes clips and a folder, and gives the path to read."""

import gzip
import io
import json
import zipfile
from collections import defaultdict

import pyarrow as pa
import pyarrow.parquet as pq

from tests.corpus.files import delimited, workbook, write

WHOLE, TIMED, SINGLE = {}, {}, {}  # For whole videos, for segments, and for one caption a video.


def layout(*kinds):
    def register(writer):
        for kind in kinds:
            kind[writer.__name__] = writer
        return writer

    return register


def grouped(clips, key):
    groups = defaultdict(list)
    for clip in clips:
        groups[getattr(clip, key)].append(clip)
    return groups.items()


def records(clips, listed=False):
    return [
        {"video": clip.video, "caption": caption, "split": clip.split}
        | ({} if clip.start is None else {"start": clip.start, "end": clip.end})
        for clip in clips
        for caption in ([list(clip.captions)] if listed else clip.captions)
    ]


def rows(clips, cell=None):
    found = [r | {"caption": (cell or str)(r["caption"])} for r in records(clips, bool(cell))]
    return [list(found[0]), *(list(record.values()) for record in found)]


def lines(items):
    return "".join(json.dumps(item) + "\n" for item in items)


def by_split(folder, clips, suffix, content):
    for split, own in grouped(clips, "split"):
        write(folder / f"{split}{suffix}", content(own))
    return folder


def said(clips):
    return [(clip, caption) for clip in clips for caption in clip.captions]


def clock(seconds, mark="."):
    return f"00:{int(seconds // 60):02}:{seconds % 60:06.3f}".replace(".", mark)


def in_cells(name, cell, heading="caption"):
    def writer(clips, folder):
        (video, _, *rest), *body = rows(clips, cell)
        return write(folder / "a.csv", delimited([[video, heading, *rest], *body]))

    WHOLE[name] = TIMED[name] = writer


in_cells("json_cells", json.dumps)
in_cells("python_cells", repr)
in_cells("numpy_cells", lambda captions: "[" + "\n ".join(map(repr, captions)) + "]")
in_cells("object_cells", lambda captions: json.dumps([{"caption": each} for each in captions]))
in_cells("token_cells", lambda captions: repr([each.split() for each in captions]))
in_cells("semicolon_cells", ";".join, "descriptions")
in_cells("bar_cells", " | ".join, "captions")


@layout(WHOLE, TIMED)
def csv(clips, folder):
    return write(folder / "a.csv", delimited(rows(clips)))


@layout(WHOLE, TIMED)
def gzipped_tsv(clips, folder):
    return write(folder / "a.gz", gzip.compress(delimited(rows(clips), delimiter="\t").encode()))


@layout(WHOLE, TIMED)
def zipped_json(clips, folder):
    with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(zipfile.ZipInfo("a.json"), json.dumps(records(clips)))
    return write(folder / "a.zip", packed.getvalue())


@layout(WHOLE, TIMED)
def xlsx(clips, folder):
    workbook(clips=rows(clips)).save(folder / "a.xlsx")
    return folder


@layout(WHOLE, TIMED)
def parquet(clips, folder):
    pq.write_table(pa.Table.from_pylist(records(clips, listed=True)), folder / "a.parquet")
    return folder


@layout(WHOLE, TIMED)
def json_lines(clips, folder):
    return write(folder / "a.jsonl", lines(records(clips, listed=True)))


@layout(WHOLE, TIMED)
def json_by_column(clips, folder):
    headings, *body = rows(clips)
    return write(folder / "a.json", dict(zip(headings, zip(*body, strict=True), strict=True)))


@layout(WHOLE, TIMED)
def json_by_row_number(clips, folder):
    return write(folder / "a.json", dict(enumerate(records(clips))))


@layout(WHOLE, TIMED)
def json_by_split(clips, folder):
    return write(folder / "a.json", {split: records(own) for split, own in grouped(clips, "split")})


@layout(WHOLE, TIMED)
def coco(clips, folder):
    def content(own):
        images = [{"id": video, "file_name": video} for video, _ in grouped(own, "video")]
        annotations = [{"image_id": each.pop("video"), **each} for each in records(own)]
        return {"images": images, "annotations": annotations}

    return by_split(folder, clips, ".json", content)


@layout(WHOLE, TIMED)
def table_and_lists(clips, folder):
    write(folder / "captions.csv", delimited([[*row[:2], *row[3:]] for row in rows(clips)]))
    return by_split(folder, clips, "_ids.json", lambda own: [clip.video for clip in own])


@layout(WHOLE)
def msrvtt(clips, folder):
    videos = [{"video_id": clip.video, "split": clip.split} for clip in clips]
    sentences = [{"video_id": clip.video, "caption": text} for clip, text in said(clips)]
    return write(folder / "a.json", {"videos": videos, "sentences": sentences})


@layout(WHOLE)
def vatex(clips, folder):
    def content(own):
        return [{"videoID": clip.video, "enCap": clip.captions} for clip in own]

    return by_split(folder, clips, ".json", content)


@layout(WHOLE)
def by_video(clips, folder):
    return by_split(folder, clips, ".json", lambda own: {c.video: c.captions for c in own})


@layout(WHOLE)
def by_sentence_id(clips, folder):
    def content(own):
        return {clip.video: dict(enumerate(clip.captions, 40)) for clip in own}

    return by_split(folder, clips, ".json", content)


@layout(WHOLE)
def tokens(clips, folder):
    def content(own):
        return [{"id": clip.video, "caption": text.split()} for clip, text in said(own)]

    return by_split(folder, clips, ".json", content)


@layout(WHOLE)
def swinbert(clips, folder):
    def content(own):
        cells = (json.dumps([{"caption": text} for text in clip.captions]) for clip in own)
        return "".join(f"x/{c.video}.mp4\t{cell}\n" for c, cell in zip(own, cells, strict=True))

    return by_split(folder, clips, ".caption.tsv", content)


@layout(WHOLE)
def chats(clips, folder):
    def chat(clip, text):
        question = [{"type": "video", "video": clip.video}, {"type": "text", "text": "What is it?"}]
        turns = {"user": question, "assistant": [{"type": "text", "text": text}]}
        return {"messages": [{"role": role, "content": each} for role, each in turns.items()]}

    return by_split(folder, clips, ".jsonl", lambda own: lines(chat(*each) for each in said(own)))


@layout(WHOLE)
def llava(clips, folder):
    def chat(clip, text):
        turns = [{"from": "human", "value": "<video> What is it?"}, {"from": "gpt", "value": text}]
        return {"id": 1, "video": f"{clip.video}.mp4", "conversations": turns}

    return by_split(folder, clips, ".json", lambda own: [chat(*each) for each in said(own)])


@layout(WHOLE)
def label_studio(clips, folder):
    def task(clip):
        results = [{"from_name": "what", "value": {"text": [text]}} for text in clip.captions]
        return {"id": 1, "data": {"video": clip.video}, "annotations": [{"result": results}]}

    return by_split(folder, clips, ".json", lambda own: list(map(task, own)))


@layout(WHOLE)
def video_folder(clips, folder):
    for split, own in grouped(clips, "split"):
        body = [(f"{clip.video}.mp4", text) for clip, text in said(own)]
        write(folder / split / "metadata.csv", delimited([("file_name", "text"), *body]))
    return folder


@layout(WHOLE)
def parallel_lists(clips, folder):
    by_split(folder, clips, "_videos.txt", lambda own: "\n".join(c.video for c, _ in said(own)))
    return by_split(folder, clips, "_prompts.txt", lambda own: "\n".join(t for _, t in said(own)))


@layout(SINGLE)
def sidecars(clips, folder):
    for clip in clips:
        write(folder / clip.split / f"{clip.video}.mp4", b"")
        write(folder / clip.split / f"{clip.video}.txt", clip.captions[0])
    return folder


def timed_sentences(clips, per_second=1, **facts):
    return {
        video: {
            "timestamps": [[c.start * per_second, c.end * per_second] for c, _ in said(own)],
            "sentences": [text for _, text in said(own)],
            **facts,
        }
        for video, own in grouped(clips, "video")
    }


@layout(TIMED)
def activitynet(clips, folder):
    return by_split(folder, clips, ".json", timed_sentences)


@layout(TIMED)
def tacos(clips, folder):
    facts = {"fps": 40, "num_frames": 40 * max(clip.end for clip in clips)}
    return by_split(folder, clips, ".json", lambda own: timed_sentences(own, 40, **facts))


@layout(TIMED)
def youcook(clips, folder):
    videos = {
        video: {
            "subset": own[0].split,
            "annotations": [{"segment": [c.start, c.end], "sentence": t} for c, t in said(own)],
        }
        for video, own in grouped(clips, "video")
    }
    return write(folder / "a.json", {"database": videos})


@layout(TIMED)
def tvc(clips, folder):
    def record(number, clip):
        names = {"vid_name": clip.video, "clip_id": number, "ts": [clip.start, clip.end]}
        return names | {"descs": [{"desc": text} for text in clip.captions]}

    return by_split(folder, clips, ".jsonl", lambda own: lines(record(*x) for x in enumerate(own)))


@layout(TIMED)
def panda(clips, folder):
    body = []
    for video, own in grouped(clips, "video"):
        times = [[clock(clip.start), clock(clip.end)] for clip, _ in said(own)]
        body.append((video, times, [text for _, text in said(own)], own[0].split))
    return write(folder / "a.csv", delimited([("videoID", "timestamp", "caption", "split"), *body]))


@layout(TIMED)
def charades_sta(clips, folder):
    def content(own):
        return "".join(f"{c.video} {c.start} {c.end}##{text}\n" for c, text in said(own))

    return by_split(folder, clips, ".txt", content)


def beside_videos(name, suffix, cue, opening=""):
    def writer(clips, folder):
        for video, own in grouped(clips, "video"):
            cues = (cue(n, c.start, c.end, text) for n, (c, text) in enumerate(said(own), 1))
            write(folder / own[0].split / f"{video}.mp4", b"")
            write(folder / own[0].split / f"{video}{suffix}", opening + "".join(cues))
        return folder

    TIMED[name] = writer


beside_videos(
    "srt", ".srt", lambda n, a, b, t: f"{n}\n{clock(a, ',')} --> {clock(b, ',')}\n{t}\n\n"
)
beside_videos(
    "vtt", ".en.vtt", lambda n, a, b, t: f"{clock(a)} --> {clock(b)}\n{t}\n\n", "WEBVTT\n\n"
)
beside_videos("audacity", ".txt", lambda n, a, b, t: f"{a}\t{b}\t{t}\n")
beside_videos("csv_sidecars", ".csv", lambda n, *row: delimited([row]), "start,end,text\n")
