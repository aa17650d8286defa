"""Decoding, frame sampling and the store of compressed frames."""
