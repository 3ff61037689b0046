# About 450 real SDSS cutouts, 11 SDSS fields and 22 Illustris images. docs/explanation/results.md lists their sources.
#
#   llr run examples/sdss-sample.yaml --data-root FOLDER --out out/sdss-sample
name: sdss-sample
recipe: default
size: small
seed: 0
observed:
  - images: cutouts/pawlik/*.fits # no PSFs come with this set or the next, so their stars give them
  - images: cutouts/galmex/*.fits
    zero_point_mag: 28.24 # their headers hold no calibration; this value is typical of SDSS r
  - images: cutouts/gzbuilder/images/*.fits # in nanomaggies; many are resampled mosaics
    psf: cutouts/gzbuilder/psf/{id}.fits
    mask: cutouts/gzbuilder/mask/{id}.fits
    catalog: cutouts/gzbuilder/catalog.csv
    columns:
      log_mstar_msun: {name: sersic_mass, scale: linear, unit: Msun/h^2, hubble: 0.7}
      redshift: z
sky:
  - fields: fields/dr7/fpC-*
    zero_point_mag: 28.24 # for the fields that have no FLUX20
simulations:
  illustris-1:
    images: mocks/illustris/broadband_*.fits
