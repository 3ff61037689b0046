"""Statistics, matching, verdicts, and every number that a figure shows."""
