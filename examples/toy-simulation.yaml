# One of the toy simulations that `make demo` writes, as a study for `llr evaluate`.
simulations:
  mine:
    images: ../out/demo/toy-*/structure-60/*.fits
    zero_point_mag: 22.5
    pixel_scale_arcsec: 0.198
