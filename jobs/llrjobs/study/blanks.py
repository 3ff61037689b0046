"""The facts that ``llr init`` leaves for the user to fill in, and how to find each."""

from collections.abc import Iterator, Sequence
from typing import Any

from llrcore.errors import InputError

FILL_IN = "FILL_IN"
ADVICE = {
    "unit": "The unit of the pixel values, such as nanomaggy, uJy/arcsec2, MJy/sr or AB mag/arcsec2. Take it "
    "from the code that wrote the images. For counts, replace this key with `zero_point_mag`, the AB "
    "magnitude of a pixel value of 1.",
    "wavelength_um": "The band's pivot wavelength in µm, from its filter curve. SDSS r has 0.618.",
    "pixel_scale_arcsec": "The width of a pixel in arcseconds: the field of view over the number of pixels. "
    "For a physical width, replace this key with `pixel_scale_kpc`, and add `redshift` and `rest_frame`.",
    "redshift": "The redshift at which to place the galaxies. Take the median redshift of the observed "
    "galaxies, which is 0.05 for the SDSS sample of Zanisi et al. (2021).",
    "rest_frame": "true if the images still need cosmological dimming, or false if the code that wrote them "
    "has applied it.",
    "distance_mpc": "The `distance` of the instrument in SKIRT's ski file. If that is 0, delete this key, "
    "and give the ski file's `redshift` with `rest_frame: false`.",
    "psf_fwhm_arcsec": "The FWHM of the PSF that the images already hold, from the code that blurred them. "
    "For a PSF in a file, replace this key with `psf`.",
    "hdu": "The name or number of the HDU to read. Astropy's `fitsinfo FILE` lists them.",
    "plane": "The plane of the cube that holds the survey's band, counted from 0. The code that wrote the "
    "cube gives their order.",
    "id_pattern": "A regular expression whose groups make an image's ID from its name. Views of one galaxy "
    "share a group named `galaxy`. The comment in the study gives the choices.",
    "catalog": "The file that lists the galaxies. A snapshot needs its Subfind catalogue, as in "
    "`groups_099/fof_subhalo_tab_099.*.hdf5`, or a table with the columns id, x_mpc, y_mpc and z_mpc. Add "
    "`cuts` if it also lists subhalos that are too small for the survey.",
    "columns": "The catalogue's own names and units for our columns, as in "
    "`{id: halo, x_mpc: {name: x, unit: ckpc/h, hubble: 0.68}}`. `llr inspect FILE` lists its columns.",
    "columns.id": "The catalogue's column of galaxy IDs. `llr inspect FILE` lists its columns.",
    "cuts": "The galaxies to keep, selected as the observed ones were, as in "
    "`{log_mstar_msun: [9.5, null]}`. `{}` keeps them all.",
    "length_unit": "The unit of the coordinates, from the run's parameter file: ckpc/h for TNG, CAMELS, "
    "SIMBA and FIRE. A unit with h also needs `hubble`, and a comoving one `snapshot_redshift`, unless the "
    "file states them.",
    "mass_unit": "The unit of the masses, from the run's parameter file: 1e10 Msun/h for TNG, CAMELS, SIMBA "
    "and FIRE.",
    "hubble": "The run's h, which is HubbleParam in its parameter file: 0.6774 for TNG.",
    "omega_matter": "The run's Ωm, which is Omega0 in its parameter file: 0.3089 for TNG.",
    "snapshot_redshift": "The redshift at which the snapshot was saved, from the run's list of outputs.",
    "box_size": "The side of the periodic box in the unit of the coordinates, which is BoxSize in the run's "
    "parameter file. Give 0 if the run is not periodic.",
    "populations": "A table of stellar populations, with the columns age_gyr, metallicity and mag_BAND. "
    "Delete this key if the stars have their own magnitudes in the band.",
    "layout.names": "The columns of the tables in order, from the code that wrote them, as in "
    "`[x, y, z, vx, mass, age_gyr, metallicity]`. With `formation_scale_factor` in place of `age_gyr`, add "
    "`hubble`, `omega_matter` and `snapshot_redshift`.",
    "layout.columns": "The tables' own name for each of x, y, z, mass, age_gyr and metallicity that they "
    "call otherwise, as in `{mass: Masses, age_gyr: age}`. `llr inspect FILE` lists their columns.",
    "layout.table": "The name or number of the table of stars. `llr inspect FILE` lists a file's tables.",
}
"""By a key's name, or by that and its parent's."""


def advice_for(place: Sequence[str]) -> str | None:
    """Return how to find the value of the key at a place in a study."""
    return ADVICE.get(".".join(place[-2:])) or ADVICE.get(place[-1])


def blanks_in(values: Any, place: tuple[str, ...] = ()) -> Iterator[tuple[str, ...]]:
    """Yield the place of each key that is yet to be filled in."""
    if isinstance(values, dict):
        for key, value in values.items():
            yield from blanks_in(value, (*place, str(key)))
    elif values == FILL_IN and place and advice_for(place):
        yield place


def require_filled(study: Any, url: str) -> None:
    """Raise `InputError` if the plain values of a study still have blanks."""
    if lines := [f"  {'.'.join(place)}: {advice_for(place)}" for place in blanks_in(study)]:
        raise InputError("\n".join([f"{url} is not finished. Replace each {FILL_IN}:", *lines]))
