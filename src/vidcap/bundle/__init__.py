"""A trained system as one portable folder."""
