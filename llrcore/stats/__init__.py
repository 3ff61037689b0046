"""Δ⟨LLR⟩, matching, distances and errors."""
