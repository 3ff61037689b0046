"""Galaxies as particles: reading them from snapshots and cutouts, in physical units."""
