"""From a study's entries to its galaxies and sky fields: `selection` lists them, and `records` types them."""
