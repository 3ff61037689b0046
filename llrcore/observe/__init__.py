"""The path of every image to a network's pixels: observe, measure, pixelise."""
