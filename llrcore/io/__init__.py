"""Files and buckets: URLs, manifests, Parquet, TFRecord, FITS and users' tables."""
