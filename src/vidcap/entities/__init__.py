"""Mining entities from captions, and the tagger that predicts them."""
