"""Small result files with made-up scores, as the earlier stages write them."""

import av
import numpy as np

from vidcap.corpus.clips import Clip, save_clips
from vidcap.metrics.captions import save_captions
from vidcap.metrics.scores import METRICS, Scores, SplitScores, SystemScores
from vidcap.video.source import Source

AWKWARD = (
    "<script>window.ran=1</script>",
    "=1+1",
    "50% & $5_a",
    "a|b",
    '<!--"><img src=x onerror="window.ran=1">',
)


def scores(cider, ids=None, captions=None, entailed=None):
    """Scores from each video's CIDEr-D on the raw scale. BLEU-4 and METEOR are not computed."""
    cider = np.array(cider, float)[:, None]
    statistics = {"ROUGE-L": cider / 2, "CIDEr-D": cider}
    if entailed is not None:
        statistics["CIDEnt"] = cider - 0.45 * ~np.array(entailed)[:, None]
    totals = dict.fromkeys(METRICS) | {m: 100 * float(s.mean()) for m, s in statistics.items()}
    ids = tuple(ids or (f"v{index}" for index in range(len(cider))))
    return Scores(ids, tuple(captions or ids), totals, statistics, entailed)


def system(ensemble, *seeds):
    return SystemScores(ensemble, {f"seed{n}": each for n, each in enumerate(seeds, 1)})


def score_file(path, systems, expected=None):
    videos = max(each.ensemble.videos for each in systems.values())
    SplitScores(systems, videos if expected is None else expected, "made up").save(path)
    return path


def clip_file(path, references, split="test"):
    save_clips(path, [Clip(id, id, split, tuple(own), id) for id, own in references.items()])
    return path


def caption_file(path, captions):
    save_captions(path, captions)
    return path


def video(folder, id, seconds=4):
    """A clip that fades from black to white."""
    path = folder / f"clip{len(list(folder.glob('*.mp4')))}.mp4"
    with av.open(path, "w") as container:
        stream = container.add_stream("mpeg4", rate=4, width=64, height=48)
        for level in np.linspace(0, 255, 4 * seconds):
            frame = av.VideoFrame.from_ndarray(np.full((48, 64, 3), level, np.uint8), "rgb24")
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return Source(id, path, path.name)
