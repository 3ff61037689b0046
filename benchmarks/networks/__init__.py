"""The rows that train or run a network."""
