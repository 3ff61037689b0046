"""Real images: calibration, fields, PSFs and presets."""
