"""From a study's entries to its galaxies and sky: `selection` lists them, and `reading` opens them."""
