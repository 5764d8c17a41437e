"""KenLM's binary files. `tables/kenlm` has the n-grams; here are the files and their words."""
