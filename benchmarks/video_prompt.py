"""`pretrained` on the hold-out, with and without SmolVLM2's own video prompt, clip by clip.

    python -m benchmarks.video_prompt CLIPS [MODEL]

Both sides read the same visual tokens, of the video processor's pixels, so only the prompt differs.
Captions are kept in results/, so a later run with more clips makes only the further ones.
"""

import sys
from pathlib import Path

import numpy as np
import torch

from benchmarks.measure import real_data
from vidcap.captioning.pretrained import Pretrained
from vidcap.config.captioners import VlmSettings
from vidcap.corpus.folds import fold
from vidcap.corpus.read import read_corpus
from vidcap.corpus.splits import position
from vidcap.features.encoder import VideoEncoder
from vidcap.files.formats import read_json, write_json
from vidcap.metrics.cider import CiderD
from vidcap.models.vlm import UntunedVlm
from vidcap.systems.ensemble import Member
from vidcap.systems.sentences import Sentences
from vidcap.systems.system import ClipFeatures
from vidcap.text.tokenize import ptb_tokens

CPU, INPUTS, BATCH = torch.device("cpu"), ("images", "video"), 8


def main(count: int, model: str = "") -> None:
    if (data := real_data()) is None:
        sys.exit("This needs msrvtt800 in VIDCAP_TEST_DATA.")
    held_out = fold(read_corpus([data / "msrvtt800/videodatainfo.json"]), 0, 3).split("test")
    ids = sorted((clip.id for clip in held_out), key=position)[:count]
    untuned = Pretrained.of(model)
    file = Path(f"results/cache/video_prompt/{untuned.tower.model.rpartition('/')[2]}.json")
    said: dict[str, list[str]] = read_json(file) if file.exists() else {}

    if todo := [id for id in ids if id not in said]:
        asked, systems = untuned.asked, []
        for input in INPUTS:
            tower = untuned.tower.model_copy(update={"input": input})
            settings = VlmSettings(
                name="vlm", tower=tower, prompt=asked.prompt, max_length=asked.tokens
            )
            member = Member(input, UntunedVlm(settings, CPU), ["vlm"])
            systems.append(Sentences(member, asked.sentences))
        features = untuned.feature_sets()["vlm"].model_copy(update={"backbone": tower})
        encoder = VideoEncoder(features, CPU)
        for first in range(0, len(todo), BATCH):
            clips = [
                ClipFeatures(id, {"vlm": encoder(data / f"msrvtt800/videos/{id}.mp4")})
                for id in todo[first : first + BATCH]
            ]
            sides = [system.describe(clips, untuned.decoding) for system in systems]
            for clip, *found in zip(clips, *sides, strict=True):
                said[clip.name] = [each.caption for each in found]
            write_json(file, said, indent=1)

    cider = CiderD({clip.id: list(map(ptb_tokens, clip.captions)) for clip in held_out})
    images, video = (
        100 * cider.score(ids, [ptb_tokens(said[id][side]) for id in ids]) for side in (0, 1)
    )
    error = np.std(video - images, ddof=1) / np.sqrt(len(ids))
    print(
        f"CIDEr-D on {len(ids)} clips: images {images.mean():.1f}, video {video.mean():.1f}; "
        f"difference {(video - images).mean():+.1f}, with a standard error of {error:.1f}"
    )


if __name__ == "__main__":
    main(int(sys.argv[1]), *sys.argv[2:])
