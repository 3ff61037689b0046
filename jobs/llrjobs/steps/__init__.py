"""One thin module per pipeline step: load, call llrcore, save."""
