"""Captioning from files, with `pretrained` and with a `best` bundle, beside its peers.

Loading is timed only in `first_caption`. The peers get the same frames, already decoded.
"""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from pathlib import Path
from statistics import fmean

import torch

from benchmarks.measure import ROOT, Row, check_out, real_data, require, seconds
from vidcap.captioning.captioner import VideoCaptioner
from vidcap.captioning.describer import Clip
from vidcap.captioning.pretrained import MODEL, SIZE, STYLES, Pretrained
from vidcap.corpus.read import read_corpus
from vidcap.features.precision import fastest
from vidcap.files.formats import write_tsv
from vidcap.files.hub import snapshot

CLIPS, TRAINING, VALIDATION = 16, 16, 8
FIRST_CAPTION = 10  # Seconds: the aim.
RELEASE = "ba89a7e"
OPTIMUM = ROOT / ".venv/optimum/bin/python"
KEPT = Path("results/benchmarks").absolute()  # What takes minutes to make.
_BUNDLE = """
import json, sys, time, vidcap
captioner, (first, *videos) = vidcap.load(sys.argv[1], "cpu"), sys.argv[2:]
captioner.describe(first)
began = time.perf_counter()
found = [each.caption for each in captioner.describe(videos)]
print(json.dumps([time.perf_counter() - began, found]))
"""
Timed = tuple[float, list[str]]


def run() -> Iterator[Row]:
    if (data := real_data()) is None:
        print("caption is left out: it needs msrvtt800 in VIDCAP_TEST_DATA.")
        return
    clips = read_corpus([data / "msrvtt800/videodatainfo.json"]).split("val")[: CLIPS + 1]
    videos = [data / "msrvtt800/videos" / f"{clip.id}.mp4" for clip in clips]
    yield from untuned(videos)
    if check_out(RELEASE, KEPT / RELEASE):
        yield best(videos, data / "msrvtt800")


def untuned(videos: Sequence[Path]) -> Iterator[Row]:
    """The first video warms each side up."""
    command = [sys.executable, "-m", "vidcap", "caption", "pretrained", *map(str, videos)]

    def first_caption() -> None:
        with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
            require(bool(process.stdout and process.stdout.readline()), "there is no caption")
            process.kill()

    def timed(bare: bool) -> Timed:
        captioner, found = VideoCaptioner(Pretrained.of().load("cpu", bare)), list[str]()
        captioner.caption(videos[0])
        return seconds(lambda: found.extend(captioner.caption(videos[1:]))), found

    judged, alone = timed(bare=False), timed(bare=True)
    note = f"{MODEL}, {STYLES['short'].frames} frames of {SIZE} px"
    yield _row("confidence", judged, alone, f"{note}; with it and without")
    yield Row("first_caption", 1 / seconds(first_caption, 2), 1 / FIRST_CAPTION, "starts/s")
    with tempfile.NamedTemporaryFile() as job:
        torch.save(_job(videos[1:]), job.name)

        def peer(python: Path | str, runtime: str, batch: int) -> Timed:
            script = ROOT / "benchmarks/generate.py"
            return _timed([python, "-P", script, runtime, str(batch), job.name, KEPT / "openvino"])

        dtype = fastest(torch.device("cpu"), int8=False)
        plain = peer(sys.executable, dtype, 1)
        yield _row("vlm_caption", judged, plain, f"{note}; with confidence, against {dtype}")
        if not OPTIMUM.exists():
            print("vlm_caption_runtime is left out: `make bench` installs what it needs.")
            return
        runtime = min(peer(OPTIMUM, "openvino", batch) for batch in (1, 8))
        yield _row("vlm_caption_runtime", alone, runtime, f"{note}; against optimum-intel's int8")


def best(videos: Sequence[Path], data: Path) -> Row:
    """Both sides run one bundle, which the release trains on a few clips."""
    project = KEPT / RELEASE
    bundle, old = project / "results/few/bundles/best", {"PYTHONPATH": str(project / "src")}
    if not bundle.exists():
        clips = read_corpus([data / "videodatainfo.json"]).split("train")[: TRAINING + VALIDATION]
        rows = [
            {"video": clip.id, "caption": text, "split": "train" if number < TRAINING else "val"}
            for number, clip in enumerate(clips)
            for text in clip.captions
        ]
        write_tsv(project / "few.tsv", ("video", "caption", "split"), rows)
        few = {
            "annotations": "few.tsv",
            "videos": str(data / "videos"),
            "systems": ["best"],
            "caption_unlisted": False,
            "shards": 1,
            "edition": 2,
        }

        (project / "vidcap.yaml").write_text(json.dumps({"datasets": {"few": few}}))
        build = [sys.executable, "-m", "snakemake", "--cores", str(torch.get_num_threads())]
        target = bundle.relative_to(project)
        subprocess.run([*build, target], cwd=project, env=os.environ | old, check=True)
    command = [sys.executable, "-c", _BUNDLE, str(bundle), *map(str, videos)]
    return _row("best_caption", _timed(command), _timed(command, **old), f"against {RELEASE}")


def _job(videos: Sequence[Path]) -> dict[str, object]:
    style, clips = STYLES["short"], []
    for video in videos:
        times, images = zip(*Clip(video).frames(style.frames, SIZE), strict=True)
        length = times[0] + times[-1] + 1 / 3
        metadata = {"total_num_frames": round(3 * length), "fps": 3, "duration": length}
        metadata["frames_indices"] = [round(3 * time) for time in times]
        frames = torch.stack([torch.tensor(image) for image in images]).permute(0, 3, 1, 2)
        clips.append({"frames": frames, "metadata": metadata})
    folder = str(snapshot(MODEL).folder)
    return {"model": folder, "prompt": style.prompt, "tokens": style.tokens, "clips": clips}


def _timed(command: Sequence[Path | str], **environment: str) -> Timed:
    environment["OPENVINO_TELEMETRY_OPTOUT"] = "1"
    printed = subprocess.check_output(command, env=os.environ | environment)
    taken, captions = json.loads(printed.splitlines()[-1])
    return taken, captions


def _row(name: str, ours: Timed, theirs: Timed, note: str) -> Row:
    """Rounding rewords a caption. But the peer's must be more like it than another video's are."""
    alike, unrelated = (_likeness(ours[1], theirs[1][n:] + theirs[1][:n]) for n in (0, 1))
    require(alike > 1.5 * unrelated, f"the captions are {ours[1]} and {theirs[1]}")
    note += f"; {alike:.0%} of the words are the same"
    return Row(name, CLIPS / ours[0], CLIPS / theirs[0], "videos/s", note=note)


def _likeness(ours: Sequence[str], theirs: Sequence[str]) -> float:
    pairs = zip(ours, theirs, strict=True)
    return fmean(SequenceMatcher(None, a.split(), b.split()).ratio() for a, b in pairs)
