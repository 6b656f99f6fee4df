"""Scoring and judging batches, and the signed actions on them."""
