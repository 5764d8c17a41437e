"""Priors over infinitely many outcomes, and a base measure over strings for them."""
