"""A look at a study before any work is done. Nothing here writes, or loads TensorFlow."""
