"""Mixtures whose weights depend on the context, and the cache model that adapts to a document."""
