"""The most that an input file may hold. docs/reference/limits.md lists these for users."""

MOST_BYTES = 2 * 2**30
"""Of an image file or a table, once decompressed."""
MOST_GALAXY_PX = 100_000_000
"""In one plane of any image that is not a whole field."""
MOST_HEADER_BYTES = 4 * 2**20
MOST_HDUS = 1000

MOST_ROWS = 50_000_000
MOST_COLUMNS = 4096
MOST_PACKING = 200
"""How many times its own size a compressed table may unpack to, once it is over `ANY_PACKING_BYTES`."""
ANY_PACKING_BYTES = 64 * 2**20

MOST_ARCHIVE_BYTES = 16 * 2**30
"""Of a packed reference, and again of all that it unpacks to."""
MOST_ARCHIVE_PACKING = 10
"""How many times its own size it may unpack to, once that is over `ANY_PACKING_BYTES`."""
MOST_MEMBERS = 20_000
MOST_LISTING_BYTES = 4 * 2**20
"""Of its manifest, and of the ZIP format's own list of members."""

MOST_STUDY_BYTES = 2**20
"""Of a study's file, and again of its keys and values with every alias written out."""
MOST_STUDY_DEPTH = 32
