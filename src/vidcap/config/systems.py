"""A system: all that lies between features and one row of a table."""

from typing import Any, Literal, Self

from pydantic import Field, model_validator

from vidcap.config.annotations import Columns
from vidcap.config.base import Count, Distinct, OneOrMore, Whole
from vidcap.config.captioners import Captioner
from vidcap.config.consensus import ConsensusSettings
from vidcap.config.library import DescriberOptions
from vidcap.config.server import SERVED
from vidcap.config.text import TextSettings
from vidcap.config.training import DecodingSettings, RlSettings, XeSettings

Objective = Literal["xe", "rl"]

# The keys that each objective's weights depend on.
_XE_KEYS = ("captioner", "features", "gpus", "text", "init_from", "out_of_fold", "xe")
TRAINING_KEYS: dict[Objective, tuple[str, ...]] = {"xe": _XE_KEYS, "rl": (*_XE_KEYS, "rl")}


class SystemSettings(DescriberOptions):
    """Trains a `captioner`, combines `members`, or is taken `from` elsewhere.

    Or it needs no features and has no bundle: an untuned `describer`, or a file of `predictions`.
    """

    captioner: Captioner | None = None
    features: OneOrMore[str] = ()
    preferred_features: OneOrMore[str] = ()  # If neither it nor its dataset names `features`.
    text: TextSettings = TextSettings()
    init_from: str | None = None
    out_of_fold: bool = False  # Train on entity scores from taggers that never saw the video.
    xe: XeSettings | None = XeSettings()
    rl: RlSettings | None = None
    gpus: Count = 1  # Processes of one training. Each adds a batch to every step.
    seeds: Distinct[Whole] | None = None  # The dataset's, if not given.
    members: OneOrMore[str] = ()
    source: str | None = Field(None, alias="from")
    trust_code: bool = False  # Let a bundle in `from` or `init_from` import the class it names.
    decoding: DecodingSettings = DecodingSettings()
    consensus: ConsensusSettings | None = None
    describer: str | None = Field(None, exclude_if=lambda word: not word)  # As the command has it.
    predictions: OneOrMore[str] = Field((), exclude_if=lambda files: not files)
    ids: str | None = Field(None, exclude_if=lambda file: not file)  # Their clips, line for line.
    columns: Columns | None = Field(None, exclude_if=lambda columns: not columns)

    @model_validator(mode="after")
    def _has_one_origin(self) -> Self:
        origins = [self.trains, bool(self.members), self.source is not None]
        if sum(origins) > 1:
            raise ValueError(
                "has more than one of `captioner` (or `init_from`), `members` and `from`. "
                "Keep one, and set any that it inherits to null"
            )
        is_ours = any(origins) or self.consensus is not None
        if is_ours and self.describer:
            raise ValueError(
                "has a `describer`, which is used as it was published. It takes "
                f"{', '.join(DescriberOptions.model_fields)}, and no `captioner`, `members`, "
                "`from` or `consensus`"
            )
        if self.options and not self.describer:
            raise ValueError(f"has `{min(self.options)}`, which only a `describer` takes")
        is_ours = is_ours or bool(self.describer)
        if not is_ours and not self.predictions:
            raise ValueError(
                "needs a `captioner`, `extends`, `members`, `from`, `consensus`, `describer` or "
                "`predictions`"
            )
        if is_ours and self.predictions:
            raise ValueError(
                "has `predictions`, but also makes captions itself. Give the file a system, and a "
                "name, of its own"
            )
        if (self.ids or self.columns) and not self.predictions:
            raise ValueError("has `ids` or `columns`, which are about a file of `predictions`")
        if self.trains and self.xe is None and not (self.rl and self.init_from):
            raise ValueError("can have `xe: null` only together with `init_from` and `rl`")
        if self.rl and not self.trains:
            raise ValueError("has `rl`, but no `captioner` or `init_from` to train")
        return self

    @property
    def trains(self) -> bool:
        return self.captioner is not None or self.init_from is not None

    @property
    def is_served(self) -> bool:
        return str(self.describer).startswith(f"{SERVED}:")

    @property
    def reads_features(self) -> bool:
        return not (self.describer or self.predictions)

    @property
    def neighbour_features(self) -> tuple[str, ...]:
        return (self.consensus.features or self.features) if self.consensus else ()

    def training(self, objective: Objective) -> dict[str, Any]:
        """What the weights depend on, so that systems which agree on it can share them."""
        return self.model_dump(mode="json", include=set(TRAINING_KEYS[objective]))
