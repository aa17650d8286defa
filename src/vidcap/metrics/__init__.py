"""CIDEr-D, entailment, the coco-caption bridge and significance."""
