"""From files and strings to token ids: reading, tokenising and the vocabulary."""
