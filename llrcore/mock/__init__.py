"""The galaxies and the telescope of the toy universes."""
