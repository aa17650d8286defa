"""Timed captions and summaries of real clips joined together, whose captions and joins are known.

    python -m benchmarks.timeline CAPTIONER

MSVD's 28 clips make four videos. No captioner here was trained on MSVD.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import fmean

import vidcap
from benchmarks.measure import real_data
from benchmarks.shots import RATE, msvd_clips, write
from vidcap.captioning.cut import Video
from vidcap.captioning.describer import Clip
from vidcap.captioning.pipeline import caption
from vidcap.captioning.records import Request
from vidcap.captioning.summary import SUMMARY_PART
from vidcap.config.rewards import ClaimSettings
from vidcap.corpus.clips import references
from vidcap.corpus.read import read_corpus
from vidcap.entailment.support import open_claim_judge
from vidcap.files.formats import write_tsv
from vidcap.metrics.claims import judge_captions
from vidcap.video.picture import Image

JOINED, REFERENCES = 7, 5


def join(data: Path, folder: Path) -> list[Path]:
    """The videos, and beside them people's captions with their times, in references.tsv."""
    msvd = data / "msvd"
    corpus = read_corpus([*sorted(msvd.glob("sents_*")), msvd / "youtube_mapping.txt"])
    captions = references(corpus.clips)
    clips = [*zip(sorted((msvd / "videos").iterdir()), msvd_clips(data), strict=True)]
    videos, rows = list[Path](), []
    for first in range(0, len(clips), JOINED):
        video, frames = folder / f"joined{len(videos)}.mp4", list[Image]()
        for path, own in clips[first : first + JOINED]:
            times = {"start": len(frames) / RATE, "end": (len(frames) + len(own)) / RATE}
            texts = captions[path.stem][:REFERENCES]
            rows += [{"video": video.name, "caption": text, **times} for text in texts]
            frames += own
        videos.append(write(video, frames))
    write_tsv(folder / "references.tsv", ("video", "start", "end", "caption"), rows)
    return videos


def main(name: str, folder: Path) -> None:
    videos = join(real_data() or sys.exit("Set VIDCAP_TEST_DATA to the real clips."), folder)
    captioner = vidcap.load(name)
    for way in ({"shots": True}, {"every": SUMMARY_PART}):
        records = folder / "records.jsonl"
        records.write_text("".join(json.dumps(r) + "\n" for r in captioner.stream(videos, **way)))
        print(way, flush=True)
        score = [sys.executable, "-m", "vidcap", "score", str(records)]
        subprocess.run([*score, folder / "references.tsv", "--timed"], check=True)

    summaries, timelines = [], []
    for video in videos:
        length = captioner.describer.length(Clip(video))
        (whole,) = caption([Video(Clip(video))], captioner.describer, Request(summary=True))
        parts = captioner.timeline(video, every=length / -(-length // SUMMARY_PART))
        summaries.append(str(whole["caption"]))
        timelines.append([" Then ".join(part.caption for part in parts)])
        print(summaries[-1], flush=True)
    judge = open_claim_judge(ClaimSettings(), "auto")
    for against, texts in [("its own", timelines), ("the next", timelines[1:] + timelines[:1])]:
        judged = judge_captions(judge, summaries, texts)
        verdicts = [claim.verdict for each in judged for claim in each.claims]
        print(
            f"Against {against} video's timeline, {verdicts.count('supported')} of "
            f"{len(verdicts)} claims are supported; Covered is "
            f"{100 * fmean(each.covered for each in judged):.0f}."
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(sys.argv[1], Path(scratch))
