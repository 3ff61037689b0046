# One of the toy simulations that `make demo` writes, as a study for `llr evaluate`.
name: toy-simulation
simulations:
  mine:
    images: ../out/demo/toy-0-2600-500/structure-60/*.fits
    # Its masses and SFRs let star-forming and quiescent galaxies be tested apart.
    catalog: ../out/demo/toy-0-2600-500/structure-60/catalog.csv
    zero_point_mag: 22.5
    pixel_scale_arcsec: 0.198
