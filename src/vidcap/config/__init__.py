"""Typed settings, the registries, and the resolution of a config file. Never imports torch."""
