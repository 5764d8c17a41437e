"""N-grams with their counts: from text, weighted rows or a saved model."""
