# The study of Zanisi et al. (2021): about 44,000 SDSS DR7 galaxies against TNG50, TNG100 and Illustris.
# It has been run only on a miniature archive of the same layout, so it has not reproduced the paper's numbers.
#
# Put these under FOLDER yourself, because `llr fetch` does not download them:
#   catalogs/                                      the seven tables named below
#   <simulation>/sdss/snapnum_*/morphs_i.hdf5      statmorph's measurements; without them, delete `morphs`
# Then:
#   export TNG_API_KEY=...
#   llr fetch examples/zanisi2021.yaml --data-root FOLDER     # over 100 GB of SDSS fields alone
#   llr run examples/zanisi2021.yaml --data-root FOLDER --out out/zanisi2021
name: zanisi2021
recipe: paper # a million steps for each network; `default` is this project's own recipe
size: full
survey: sdss
test_fraction: 0.27 # 12,000 of 44,000

observed:
  - fields: sdss/*/*/corr/*/fpC-*.fit.gz # the sky library comes from the same fields
    twins: catalog # Meert's single-Sérsic fits
    catalog:
      format: meert
      cast: catalogs/UPenn_PhotDec_CAST.fits
      models: catalogs/UPenn_PhotDec_Models_rband.fits
      masses: catalogs/UPenn_PhotDec_Mstar_mlMendel14.dat
      mpa_info: catalogs/gal_info_dr7_v5_2.fit
      mpa_sfr: catalogs/gal_totsfr_dr7_v5_2.fits
      yang_galaxies: catalogs/SDSS7
      yang_members: catalogs/imodelC_1
    cuts:
      log_mstar_msun: [9.5, null]
      redshift: [0.033, 0.055]

# The snapshots at z = 0.0485. The paper's masses are those within 30 kpc: name a file of them as
# `masses_30kpc` if you have one, or else the bound stellar mass is used.
simulations:
  TNG50:
    images: TNG50-1/sdss/snapnum_095/data/broadband_*.fits
    catalog:
      format: groupcat
      files: TNG50-1/groups_095/*.hdf5
      morphs: TNG50-1/sdss/snapnum_095/morphs_i.hdf5
    cuts: {log_mstar_msun: [9.5, null]}
  TNG100:
    images: TNG100-1/sdss/snapnum_095/data/broadband_*.fits
    catalog:
      format: groupcat
      files: TNG100-1/groups_095/*.hdf5
      morphs: TNG100-1/sdss/snapnum_095/morphs_i.hdf5
    cuts: {log_mstar_msun: [9.5, null]}
  Illustris:
    images: Illustris-1/sdss/snapnum_131/data/broadband_*.fits
    catalog:
      format: groupcat
      files: Illustris-1/groups_131/*.hdf5
      morphs: Illustris-1/sdss/snapnum_131/morphs_i.hdf5
    cuts: {log_mstar_msun: [9.5, null]}

fetch:
  sdss: {into: sdss, release: dr7}
  simulations:
    TNG50: {into: TNG50-1, simulation: TNG50-1, snapshot: 95}
    TNG100: {into: TNG100-1, simulation: TNG100-1, snapshot: 95}
    Illustris: {into: Illustris-1, simulation: Illustris-1, snapshot: 131}
