"""A folder's jobs, their records and the report; on local threads or on Dask."""
