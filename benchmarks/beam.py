"""Beam search at the entailment paper's size, against the plain implementation."""

import torch

from benchmarks.measure import Row, require, seconds
from benchmarks.paper_size import forward_flops, random_features, untrained
from benchmarks.plain import PlainCaptioner
from vidcap.config.training import DecodingSettings
from vidcap.decoding.beam import beam_search
from vidcap.models.lstm_attention import LstmAttention
from vidcap.systems.split import BATCH_CAPTIONS

PLAIN_VIDEOS = 16


def run() -> list[Row]:
    settings, trained = DecodingSettings(), untrained()
    model = trained.network.eval()
    assert isinstance(model, LstmAttention)
    videos = BATCH_CAPTIONS // settings.beam
    features, plain = random_features(videos), PlainCaptioner(model).eval()
    found: dict[str, list[list[int]]] = {}

    @torch.no_grad()
    def search() -> None:
        beams = beam_search(trained.decoder(trained.encode({"features": features})), settings)
        found["ours"] = beams.tokens[:PLAIN_VIDEOS, 0].tolist()

    def search_plainly() -> None:
        found["plain"] = plain.beam_search(features.values[:PLAIN_VIDEOS], settings)

    ours, baseline = seconds(search, repeats=2), seconds(search_plainly, repeats=2)
    # Ours are padded to the full length, so this also shows that both sides took every step.
    require(found["ours"] == found["plain"], "beam search found other captions")
    tokens = videos * (1 + settings.beam * (model.max_length - 1))
    flops = forward_flops(model, videos, tokens) / ours
    note = f"beam {settings.beam}, {model.max_length} steps, untrained weights"
    return [Row("beam", videos / ours, PLAIN_VIDEOS / baseline, "videos/s", flops, note)]
