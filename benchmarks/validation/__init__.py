"""Validation of the verdicts on toy universes whose answers are known."""
