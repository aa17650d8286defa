"""The vidcap command."""
