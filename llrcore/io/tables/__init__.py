"""A reader for each table format. `reading` chooses among them."""
