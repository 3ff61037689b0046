"""From a galaxy's particles to noise-free images. docs/explanation/rendering.md states the recipe."""
