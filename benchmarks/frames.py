"""The untuned model on our default frames, beside the model card's: a frame a second, at 512 px.

Both sides have one prompt and run in float32. The card's side is transformers' own way with a
video, but decoded by PyAV.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from transformers import AutoModelForImageTextToText, AutoProcessor
from transformers.video_utils import load_video

from benchmarks.measure import Row, real_data, seconds
from benchmarks.vlm import CPU, FRAMES, TOWER
from vidcap.config.captioners import VlmSettings
from vidcap.config.features import FeatureSettings
from vidcap.config.training import DecodingSettings
from vidcap.corpus.read import read_corpus
from vidcap.features.encoder import VideoEncoder, encode_clips
from vidcap.files.hub import snapshot
from vidcap.metrics.cider import CiderD
from vidcap.models.vlm import Vlm
from vidcap.systems.ensemble import Ensemble, Member
from vidcap.systems.system import ClipFeatures
from vidcap.text.tokenize import ptb_tokens

PROMPT, TOKENS = "Describe the video in one short sentence.", 48


def run() -> list[Row]:
    if (data := real_data()) is None:
        print("frames is left out: it needs MSVD's clips in VIDCAP_TEST_DATA.")
        return []
    msvd = data / "msvd"
    corpus = read_corpus([msvd / "sents_test_lc_nopunc.txt", msvd / "youtube_mapping.txt"])
    cider = CiderD({clip.id: list(map(ptb_tokens, clip.captions)) for clip in corpus.clips})
    videos = [file for c in corpus.clips if (file := msvd / "videos" / f"{c.id}.avi").exists()]

    features = FeatureSettings(backbone=TOWER, frames=FRAMES, sampling="even", seek=True)
    encoder = VideoEncoder(features, CPU)
    model = Vlm(VlmSettings(name="vlm", tower=TOWER, prompt=PROMPT, max_length=TOKENS))
    folder = snapshot(TOWER.model).folder
    processor = AutoProcessor.from_pretrained(folder)
    plain = AutoModelForImageTextToText.from_pretrained(folder, dtype=torch.float32)

    found: list[list[str]] = []
    ours = seconds(lambda: found.append(_captioned(model, encoder, videos)))
    card = seconds(lambda: found.append([_as_the_card(plain, processor, v) for v in videos]))
    ids = [video.stem for video in videos]
    scores = [100 * cider.score(ids, list(map(ptb_tokens, side))).mean() for side in found]
    note = f"{TOWER.model}; {FRAMES} frames of {TOWER.size} px; {len(ids)} clips of MSVD"
    return [
        Row("vlm_frames", len(ids) / ours, len(ids) / card, "videos/s", note=note),
        Row("vlm_frames_cider", scores[0], scores[1], "CIDEr-D", note=note),
    ]


def _captioned(model: Vlm, encoder: VideoEncoder, videos: Sequence[Path]) -> list[str]:
    """Greedily, from the files."""
    encoded: Any = encode_clips({"vlm": encoder}, videos)
    batch = [ClipFeatures("", each.sets) for each in encoded]
    found = Ensemble([Member("vlm", model, ["vlm"])]).describe(batch, DecodingSettings(beam=1))
    return [each.caption for each in found]


def _as_the_card(model: Any, processor: Any, video: Path) -> str:
    sample = processor.video_processor.sample_frames
    frames, metadata = load_video(str(video), backend="pyav", sample_indices_fn=sample)
    content = [{"type": "video"}, {"type": "text", "text": PROMPT}]
    text = processor.apply_chat_template(
        [{"role": "user", "content": content}], add_generation_prompt=True
    )
    inputs = processor(
        text=[text],
        videos=[[frames]],
        video_metadata=[[metadata]],
        do_sample_frames=False,
        return_tensors="pt",
    )
    ids = model.generate(**inputs, do_sample=False, max_new_tokens=TOKENS)[0]
    return str(processor.decode(ids[inputs["input_ids"].shape[1] :], skip_special_tokens=True))
