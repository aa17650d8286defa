"""Metrics as rewards, and the entailment penalty."""
