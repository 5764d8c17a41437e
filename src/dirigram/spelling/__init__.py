"""Distributions over all strings, for open vocabularies, the tagger and the parser."""
