"""Word classes: learning them, and mixing their tables with the word table."""
