"""Learning word classes."""
