"""Mixtures whose weights depend on the context: class tables, and restaurants over a document."""
