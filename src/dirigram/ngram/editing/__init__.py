"""New tables from existing ones: assembled from entries, merged and pruned."""
