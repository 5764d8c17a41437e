"""The tables in KenLM's binary files, queried in place and written. docs/kenlm.md describes the format."""
