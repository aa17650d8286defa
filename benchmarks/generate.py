"""The peers of `benchmarks.caption`: the processor and `generate`, in transformers or OpenVINO.

It imports no vidcap, since optimum-intel needs an older transformers, and so its own environment.
"""

import json
import sys
import time
from pathlib import Path
from typing import Any

import torch
from transformers import AutoModelForImageTextToText, AutoProcessor
from transformers.video_utils import VideoMetadata


def load(runtime: str, folder: str, exported: Path) -> Any:
    if runtime != "openvino":
        return AutoModelForImageTextToText.from_pretrained(folder, dtype=getattr(torch, runtime))
    from optimum.intel import OVModelForVisualCausalLM

    if not exported.exists():
        model = OVModelForVisualCausalLM.from_pretrained(folder, export=True, load_in_8bit=True)
        model.save_pretrained(exported)
    return OVModelForVisualCausalLM.from_pretrained(exported)


def main(runtime: str, batch: str, given: str, exported: str) -> None:
    job, size = torch.load(given), int(batch)
    model = load(runtime, job["model"], Path(exported))
    processor = AutoProcessor.from_pretrained(job["model"])
    content = [{"type": "video"}, {"type": "text", "text": job["prompt"]}]
    text = processor.apply_chat_template(
        [{"role": "user", "content": content}], add_generation_prompt=True
    )
    ends = processor.tokenizer.convert_tokens_to_ids([".", "<end_of_utterance>"])  # One sentence.

    def captions(clips: list[dict[str, Any]]) -> list[str]:
        inputs = processor(
            text=[text] * len(clips),
            videos=[[clip["frames"]] for clip in clips],
            video_metadata=[[VideoMetadata(**clip["metadata"])] for clip in clips],
            do_sample_frames=False,
            return_tensors="pt",
        ).to(getattr(torch, runtime, torch.float32))
        ids = model.generate(**inputs, max_new_tokens=job["tokens"], eos_token_id=ends)
        said = processor.batch_decode(
            ids[:, inputs["input_ids"].shape[1] :], skip_special_tokens=True
        )
        return [each.strip() for each in said]

    clips = job["clips"]
    captions(clips[:1])
    began = time.perf_counter()
    found = [c for at in range(0, len(clips), size) for c in captions(clips[at : at + size])]
    print(json.dumps([time.perf_counter() - began, found]))


if __name__ == "__main__":
    main(*sys.argv[1:])
