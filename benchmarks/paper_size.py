"""The entailment paper's captioner at full size, and the arithmetic that it does."""

import torch

from vidcap.config.captioners import LstmAttentionSettings
from vidcap.config.text import TextSettings
from vidcap.loop.masked import Masked
from vidcap.models.captioner_model import CaptionerModel
from vidcap.models.lstm_attention import LstmAttention
from vidcap.text.vocabulary import SPECIALS, Vocabulary

ROWS, WIDTH, WORDS = 50, 1536, 10_000
SETTINGS = LstmAttentionSettings(name="lstm_attention")


def untrained(vocabulary: Vocabulary | None = None) -> CaptionerModel:
    words = [*SPECIALS, *(f"word{number}" for number in range(WORDS))][:WORDS]
    torch.manual_seed(0)
    return CaptionerModel(
        SETTINGS, vocabulary or Vocabulary(words, TextSettings()), {"features": WIDTH}
    )


def random_features(videos: int) -> Masked:
    return Masked(torch.rand(videos, ROWS, WIDTH), torch.ones(videos, ROWS, dtype=torch.bool))


def forward_flops(model: LstmAttention, videos: int, tokens: int) -> float:
    """Of the products with weights: each weight is a multiplication and an addition, per use."""
    attention = model.attention
    per_row = [model.projection, model.encoder, attention.key, attention.value]
    per_token = [model.word_gates, model.state_gates, attention.query]
    row, token = (
        sum(weight.numel() for layer in layers for weight in layer.parameters())
        for layers in (per_row, per_token)
    )
    return 2.0 * (videos * ROWS * row + tokens * (token + WORDS * model.output_width))
