"""Reading images and catalogues; calibration; PSFs."""
