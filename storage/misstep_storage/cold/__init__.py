"""The cold tier: old traces as Parquet files on S3 or in a folder."""
