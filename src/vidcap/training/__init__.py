"""The cross-entropy and policy-gradient objectives, and distillation."""
