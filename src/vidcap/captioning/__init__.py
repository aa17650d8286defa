"""From videos to records, by one way for the command, Python, a library and a table's row.

`find` the videos -> `cut` them into pieces -> describe them -> make `records` -> write them, to a
`journal`, a `library`, `sidecars` or `subtitles`. `pipeline` joins the steps. A new kind of model
implements the interface in `describer`, and gets its word in `names`.
"""
