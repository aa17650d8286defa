"""Searching a collection's records: `index` follows them, and `search` ranks them."""
