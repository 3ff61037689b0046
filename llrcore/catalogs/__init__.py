"""Galaxy catalogues: the study keys in `settings`, and `load.load_catalog` to read what they name."""
