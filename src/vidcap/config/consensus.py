"""Settings of consensus decoding, which also gives the `constant` and `nearest` baselines."""

from vidcap.config.base import Settings


class ConsensusSettings(Settings):
    pass
