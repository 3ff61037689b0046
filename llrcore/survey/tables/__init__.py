"""A reader for each table format. `llrcore.survey.tablefile` chooses among them."""
