"""The compact table: one or two bytes for each n-gram, queried in place. `layout.py` describes it."""
