"""Tokenisers, the vocabulary and BPE."""
