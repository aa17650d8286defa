"""The papers' own scores. There is no CIDEnt: theirs came from another entailment classifier."""

from typing import NamedTuple


class Published(NamedTuple):
    split: str
    name: str
    bleu: float | None
    meteor: float | None
    rouge: float | None
    cider: float

    @property
    def totals(self) -> dict[str, float | None]:
        values = (self.bleu, self.meteor, self.rouge, self.cider)
        return dict(zip(("BLEU-4", "METEOR", "ROUGE-L", "CIDEr-D"), values, strict=True))


class Paper(NamedTuple):
    note: str
    rows: tuple[Published, ...]


_ENTAILMENT = (
    "Published rows are those of Pasunuru and Bansal (2017), from secondary sources, and were not "
    "rerun. Their CIDEnt used another classifier, and can't be set beside ours."
)
_ENTITIES = (
    "Published rows are those of Caglayan et al. (2019), and were not rerun. The paper prints "
    "CIDEr-D at a tenth of this scale."
)

PUBLISHED = {
    "msrvtt": Paper(
        _ENTAILMENT,
        (
            Published("test", "Cross-entropy", None, None, None, 44.6),
            Published("test", "CIDEr-RL", None, None, None, 51.0),
            Published("test", "CIDEnt-RL", 40.5, 28.4, 61.4, 51.7),
        ),
    ),
    "msvd": Paper(_ENTAILMENT, (Published("test", "CIDEnt-RL", 54.4, 34.9, 72.2, 88.6),)),
    "vatex": Paper(
        _ENTITIES,
        (
            Published("val", "Pooled GRU", 27.5, 21.4, None, 44.8),
            Published("val", "Entity GRU", 29.8, 22.5, None, 53.4),
            Published("val", "Top-5", 25.8, 20.5, None, 39.7),
            Published("val", "Top-10", 27.9, 21.7, None, 48.0),
            Published("val", "Top-50", 29.6, 22.3, None, 52.9),
            Published("val", "Top-100", 28.8, 22.3, None, 52.3),
            Published("test", "Top-50", 26.2, 20.5, None, 39.1),
            Published("test", "Entity GRU", 27.0, 20.8, None, 40.4),
            Published("test", "GRU with attention", 27.7, 21.6, None, 44.3),
            Published("test", "Transformer", 29.0, 21.1, None, 45.2),
            Published("test", "Challenge baseline", 28.5, 21.6, None, 45.1),
        ),
    ),
}
