"""Whether references entail a caption: the NLI model, and a classifier distilled from it."""
