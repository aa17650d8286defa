"""Each tuned stage, measured beside the usual way of doing it."""
