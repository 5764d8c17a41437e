"""Finding the words of unspaced text and the morphs of a word list, by a nested Pitman-Yor model."""
