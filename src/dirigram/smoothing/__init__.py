"""From counts to a table: the rules, the estimator, and learning on held-out text."""
