"""The work of the vidcap commands that need to know the layout of results/."""
