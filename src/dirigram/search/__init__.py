"""Beam search over ids, with any predictor."""
