"""Training as steps over shards. Threads, a memory budget and a Dask cluster run the same steps."""
