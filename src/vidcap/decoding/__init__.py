"""From a model's next-token probabilities to captions: sampling and beam search."""
