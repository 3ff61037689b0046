"""Toy universes, as the files that a user would have."""
