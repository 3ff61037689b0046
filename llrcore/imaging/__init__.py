"""Array transforms, Sérsic fitting and the pixel transform."""
