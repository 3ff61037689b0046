# The study of Zanisi et al. (2021): about 44,000 SDSS DR7 galaxies against TNG50, TNG100 and Illustris.
# It has been run only on a miniature archive of the same layout, so it has not reproduced the paper's numbers.
#
#   export TNG_API_KEY=...
#   llr fetch examples/zanisi2021.yaml --data-root FOLDER     # about 100 GB of SDSS fields alone
#   llr run examples/zanisi2021.yaml --data-root FOLDER --out out/zanisi2021
#
# The files marked "by hand" have no stable address, so put them under FOLDER yourself. `llr fetch` names any that
# are absent before it downloads anything. docs/how-to/reproduce-the-paper.md has the steps.
#   Mendel's masses   no public address is known; ask the authors of the Meert catalogue, or try its site:
#                     http://alan-meert-website-aws.s3-website-us-east-1.amazonaws.com/fit_catalog/download/
#   Yang's groups     https://gax.sjtu.edu.cn/data/Group.html (the DR7 catalogues)
#   morphs_i.hdf5     https://www.tng-project.org/data/docs/specifications/ (the SKIRT synthetic images)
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
      masses: catalogs/UPenn_PhotDec_Mstar_mlMendel14.dat # by hand
      mpa_info: catalogs/gal_info_dr7_v5_2.fit.gz
      mpa_sfr: catalogs/gal_totsfr_dr7_v5_2.fits.gz
      yang_galaxies: catalogs/SDSS7 # by hand
      yang_members: catalogs/imodelC_1 # by hand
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
      morphs: TNG50-1/sdss/snapnum_095/morphs_i.hdf5 # by hand
    cuts: {log_mstar_msun: [9.5, null]}
  TNG100:
    images: TNG100-1/sdss/snapnum_095/data/broadband_*.fits
    catalog:
      format: groupcat
      files: TNG100-1/groups_095/*.hdf5
      morphs: TNG100-1/sdss/snapnum_095/morphs_i.hdf5 # by hand
    cuts: {log_mstar_msun: [9.5, null]}
  Illustris:
    images: Illustris-1/sdss/snapnum_131/data/broadband_*.fits
    catalog:
      format: groupcat
      files: Illustris-1/groups_131/*.hdf5
      morphs: Illustris-1/sdss/snapnum_131/morphs_i.hdf5 # by hand
      hubble: 0.704 # Illustris's group catalogues may not state it
    cuts: {log_mstar_msun: [9.5, null]}

fetch:
  catalogs:
    into: catalogs
    files:
      UPenn_PhotDec_CAST.fits: &meert http://alan-meert-website-aws.s3-website-us-east-1.amazonaws.com/fit_catalog/download/meert_et_al_data_tables_v2.tgz
      UPenn_PhotDec_Models_rband.fits: *meert
      gal_info_dr7_v5_2.fit.gz: https://wwwmpa.mpa-garching.mpg.de/SDSS/DR7/Data/gal_info_dr7_v5_2.fit.gz
      gal_totsfr_dr7_v5_2.fits.gz: https://wwwmpa.mpa-garching.mpg.de/SDSS/DR7/Data/gal_totsfr_dr7_v5_2.fits.gz
  sdss: {into: sdss, release: dr7}
  simulations:
    TNG50: {into: TNG50-1, simulation: TNG50-1, snapshot: 95}
    TNG100: {into: TNG100-1, simulation: TNG100-1, snapshot: 95}
    Illustris: {into: Illustris-1, simulation: Illustris-1, snapshot: 131}
