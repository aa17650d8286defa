"""Video captioning, from raw videos to a results table."""

__version__ = "0.1.0"
