"""Annotation readers, all giving one Corpus, and the demo's generator."""
