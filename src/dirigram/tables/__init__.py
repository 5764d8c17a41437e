"""Back-off tables, their queries and their editing. No other folder reads their arrays."""
