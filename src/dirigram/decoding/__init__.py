"""Decoding the output of a CTC model of speech or handwriting."""
