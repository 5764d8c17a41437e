"""Adapters for other projects' decoders. Each module imports its decoder, which the user installs."""
