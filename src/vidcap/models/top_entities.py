"""Embeddings of the entities that the tagger scores highest."""

from torch import Tensor, nn

from vidcap.errors import VidcapError
from vidcap.loop.masked import Masked


class TopEntities(nn.Module):
    def __init__(self, k: int, entities: int, width: int) -> None:
        super().__init__()
        if k > entities:
            raise VidcapError(
                f"captioner.k is {k}, but the entity vocabulary has only {entities} entities. "
                "Lower k, or lower the entities' min_videos so that more are kept."
            )
        self.k = k
        self.embedding = nn.Embedding(entities, width)

    def forward(self, scores: Masked) -> tuple[Masked, Tensor]:
        """The embeddings (videos, k, width), best first, and their scores (videos, k)."""
        best, entities = scores.values[:, 0].topk(self.k)
        return Masked(self.embedding(entities), scores.mask.expand(-1, self.k)), best
