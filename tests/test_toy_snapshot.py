"""The toy snapshot, read as IllustrisTNG's data specification says."""

import io

import h5py
import numpy as np
import pytest
from astropy.cosmology import FlatLambdaCDM
from scipy import ndimage

from llrcore.mock import toy_galaxy as toy
from llrcore.simulations.noise_free import mock_from
from llrcore.simulations.particles.galaxy import Particles, Stars
from llrcore.simulations.rendering.quantities import sfr_msun_yr, stellar_mass_msun
from llrcore.simulations.rendering.renderer import render
from llrcore.simulations.rendering.settings import Rendering
from llrcore.surveys.settings import DeclaredMock
from llrcore.toy import snapshot

GALAXIES = 7


def read(stars, galaxies=GALAXIES):
    """Return each galaxy's particles and whether it is a central."""
    parts = {}
    for _, content in snapshot.snapshot_files(0, "toy", galaxies=galaxies, stars=stars):
        with h5py.File(io.BytesIO(content)) as file:
            header = dict(file["Header"].attrs)
            for group in file.values():
                for key, values in group.items():
                    parts.setdefault(key, []).append(values[()])
    rows = {key: np.concatenate(values) for key, values in parts.items()}
    hubble, box, scale = header["HubbleParam"], header["BoxSize"], header["Time"]
    grid = np.linspace(0.25, scale, 100)
    times = FlatLambdaCDM(100 * hubble, header["Omega0"]).age(1 / grid - 1).value
    for subhalo in np.flatnonzero(lengths := rows["SubhaloLenType"][:, 4]):
        group = rows["SubhaloGrNr"][subhalo]
        central = rows["GroupFirstSub"][group]
        first = rows["GroupLenType"][:group, 4].sum() + lengths[central:subhalo].sum()
        own = first + np.flatnonzero(rows["GFM_StellarFormationTime"][first : first + lengths[subhalo]] > 0)
        offsets = (rows["Coordinates"][own] - rows["SubhaloPos"][subhalo] + box / 2) % box - box / 2
        found = Stars(
            position_kpc=offsets * scale / hubble,
            mass_msun=rows["Masses"][own] * 1e10 / hubble,
            initial_mass_msun=rows["GFM_InitialMass"][own] * 1e10 / hubble,
            age_gyr=times[-1] - np.interp(rows["GFM_StellarFormationTime"][own], grid, times),
            magnitudes={"r": rows["GFM_StellarPhotometrics"][own, 5]},
        )
        yield Particles(stars=found), subhalo == central


@pytest.mark.parametrize("galaxies", [1, GALAXIES])
def test_galaxies_have_the_toy_universes_masses_rates_and_environments(galaxies):
    found = list(read(200, galaxies))
    assert len(found) == galaxies
    for number, (particles, is_central) in enumerate(found):
        galaxy = snapshot.snapshot_galaxy(0, number)
        assert (len(particles.stars.mass_msun), is_central) == (200, galaxy.is_central)
        assert stellar_mass_msun(particles) == pytest.approx(10**galaxy.log_mstar_msun, rel=1e-5)
        assert sfr_msun_yr(particles) == pytest.approx(galaxy.sfr_msun_yr, rel=1e-5)


def test_rendered_galaxies_approach_the_toy_universes_images():
    pixel_kpc = 0.198 / FlatLambdaCDM(70, 0.3).arcsec_per_kpc_proper(snapshot.REDSHIFT).value
    rendering, declared = Rendering(**snapshot.KEYS["render"]), DeclaredMock(redshift=snapshot.REDSHIFT)
    errors = {}
    for stars in (1000, 100_000):
        for number, (particles, _) in enumerate(read(stars)):
            [view] = render(particles, rendering, band="r", pixel_kpc=pixel_kpc, galaxy_id="", seed=0)
            image = mock_from(view, declared, "toy").image
            truth = np.pad(toy.render(snapshot.snapshot_galaxy(0, number)), 64)
            assert image.sum() == pytest.approx(truth.sum(), rel=2e-3)
            seen = ndimage.gaussian_filter(image - truth, 2.5)
            errors.setdefault(stars, []).append(np.abs(seen).sum() / truth.sum())
    # Poisson noise alone falls tenfold.
    assert (np.array(errors[100_000]) < np.array(errors[1000]) / 4).all()
    assert max(errors[100_000]) < 0.04
