"""Atomic writes, versioned formats, fingerprints and downloads."""
