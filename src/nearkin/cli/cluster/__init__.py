"""`neighbors` and `predict` on a Dask cluster. Results come back in order, a few blocks at a time."""
