"""Backbones, the feature store and the files that training reads."""
