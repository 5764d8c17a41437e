"""Constituency parsing with a probabilistic context-free grammar."""
