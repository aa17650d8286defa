"""The first release's path to `vidcap.corpus.predictions`."""

from vidcap.corpus.predictions import read_predictions

__all__ = ["read_predictions"]
