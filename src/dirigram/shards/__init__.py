"""Work in pieces that fit a memory budget. Threads and a Dask cluster run the same steps."""
