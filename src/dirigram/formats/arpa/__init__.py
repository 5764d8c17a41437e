"""ARPA files, the text format in which toolkits exchange back-off models."""

from dirigram.formats.arpa.reader import read_arpa
from dirigram.formats.arpa.writer import write_arpa

__all__ = ["read_arpa", "write_arpa"]
