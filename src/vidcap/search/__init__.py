"""From trained models to captions: sampling, beam search, ensembles and consensus."""
