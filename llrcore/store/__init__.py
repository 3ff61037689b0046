"""URLs, manifests, and Parquet and TFRecord shards."""
