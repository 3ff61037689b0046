"""From a galaxy's particles to noise-free images. docs/rendering.md states the recipe."""
