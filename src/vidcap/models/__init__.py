"""The captioner interface, and one module for each architecture."""
