"""A trained system on disk: one folder, which works anywhere."""
