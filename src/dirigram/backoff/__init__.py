"""Plain back-off models, as an ARPA file holds them: training, updating, mixing, and merging with a background."""
