"""Epochs, checkpoints and resuming, for any model."""
