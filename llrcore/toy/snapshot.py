"""The toy universe as a snapshot in IllustrisTNG's layout, with its Subfind catalogue.

A toy galaxy is an image. Its stars are drawn at random from it, with equal light and a Gaussian depth
along z. Seen along z, without dust and at `REDSHIFT`, they approach the image as their number grows.
"""

import io
import math
from collections.abc import Iterator, Mapping
from functools import cache
from typing import Any

import h5py
import numpy as np
from astropy.cosmology import FlatLambdaCDM

from llrcore.arrays import Array
from llrcore.mock import toy_galaxy as toy
from llrcore.seeds import generator
from llrcore.surveys.settings import DeclaredMock

REDSHIFT = 0.05
KEYS: dict[str, Any] = {"redshift": REDSHIFT, "render": {"views": "z", "dust": "none"}}
"""The keys of a study's simulation under which its galaxies are the toy universe's."""

_SCALE, _HUBBLE, _OMEGA, _BOX = 1 / (1 + REDSHIFT), 0.6774, 0.3089, 75_000.0
_KPC, _MSUN = _SCALE / _HUBBLE, 1e10 / _HUBBLE
"""The snapshot's units of length and mass."""
_DEPTH_PER_RE = 0.3
_YOUNG_SCALE = 0.9965 * _SCALE
"""The scale factor 50 Myr earlier."""
_SFR_YEARS, _YOUNG_SURVIVING, _OLD_SURVIVING = 1e8, 0.8, 0.55
_WIND_ROWS, _UNBOUND_ROWS, _AT_EDGE_EVERY = 5, 3, 5
_FEWEST_CHUNKS, _CHUNK_ROWS = 3, 2_000_000
_STARS, _TYPES = 4, 6
_LENGTH_CM, _MASS_G = 3.085678e21, 1.989e43
_MASS_UNIT = (_MASS_G, 0.0, -1.0)
_UNITS = {"Coordinates": (_LENGTH_CM, 1.0, -1.0), "Masses": _MASS_UNIT, "GFM_InitialMass": _MASS_UNIT}
_HEADER = {
    "BoxSize": _BOX,
    "HubbleParam": _HUBBLE,
    "Omega0": _OMEGA,
    "OmegaLambda": 1 - _OMEGA,
    "Redshift": REDSHIFT,
    "Time": _SCALE,
}

Fields = dict[str, Array]


def snapshot_galaxy(seed: int, number: int) -> toy.ToyGalaxy:
    """Return the galaxy of one group. It is the same at every resolution."""
    return toy.random_galaxy(generator(seed, "toy snapshot", number))


def snapshot_files(seed: int, name: str, *, galaxies: int, stars: int) -> Iterator[tuple[str, bytes]]:
    """Yield the chunks of a snapshot with this many ``stars`` in each galaxy, and then of its catalogue.

    Each galaxy has a group of its own, in which a satellite follows a central without stars. As in a real
    snapshot, there are wind and unbound rows, and galaxies that cross the box's edge or a chunk's end.
    """
    each = stars + _WIND_ROWS + _UNBOUND_ROWS
    total, radii = each * galaxies, np.zeros(galaxies)
    chunks = max(_FEWEST_CHUNKS, math.ceil(total / _CHUNK_ROWS))
    for chunk in range(chunks):
        first, end, parts = chunk * total // chunks, (chunk + 1) * total // chunks, []
        for number in range(first // each, math.ceil(end / each)):
            fields, radii[number] = _group_rows(seed, number, stars)
            rows = slice(max(first - number * each, 0), end - number * each)
            parts.append({key: values[rows] for key, values in fields.items()})
        fields = {key: np.concatenate([part[key] for part in parts]) for key in parts[0]}
        fields["ParticleIDs"] = np.arange(first + 1, end + 1, dtype="uint64")
        header = {
            "NumFilesPerSnapshot": np.int32(chunks),
            "NumPart_ThisFile": _by_type(np.int32(end - first)),
            "NumPart_Total": _by_type(np.uint32(total % 2**32)),
            "NumPart_Total_HighWord": _by_type(np.uint32(total >> 32)),
            "MassTable": np.zeros(_TYPES),
            "UnitLength_in_cm": _LENGTH_CM,
            "UnitMass_in_g": _MASS_G,
            "UnitVelocity_in_cm_per_s": 1e5,
        }
        yield f"{name}/snapdir_099/snap_099.{chunk}.hdf5", _hdf5(header, {f"PartType{_STARS}": fields})

    tables = _catalogue(seed, stars, radii)
    for chunk in range(chunks):
        header, shares = {"NumFiles": np.int32(chunks)}, {}
        for table, counted in (("Group", "Ngroups"), ("Subhalo", "Nsubgroups")):
            count = len(tables[table][f"{table}Pos"])
            first, end = chunk * count // chunks, (chunk + 1) * count // chunks
            shares[table] = {key: values[first:end] for key, values in tables[table].items() if end > first}
            header |= {f"{counted}_ThisFile": np.int32(end - first), f"{counted}_Total": np.int32(count)}
        yield f"{name}/groups_099/fof_subhalo_tab_099.{chunk}.hdf5", _hdf5(header, shares)


def _centre(seed: int, number: int) -> Array:
    centre = generator(seed, "toy snapshot centre", number).uniform(0, _BOX, 3)
    if number % _AT_EDGE_EVERY == 0:
        centre[:2] = 0.5, _BOX - 0.5
    return centre.astype("float32")


def _group_rows(seed: int, number: int, stars: int) -> tuple[Fields, float]:
    """Return one group's rows, of which the galaxy's come first, and its half-mass radius."""
    galaxy, rng = snapshot_galaxy(seed, number), generator(seed, "toy snapshot stars", number, stars)
    kpc_per_arcsec, modulus_mag = _distance()
    image, count = toy.render(galaxy).astype("float64"), stars + _WIND_ROWS + _UNBOUND_ROWS
    drawn = rng.multinomial(count, image.ravel() / image.sum())
    pixels = rng.permutation(np.repeat(np.arange(image.size), drawn))
    yx = np.divmod(pixels, len(image)) + rng.random((2, count)) - len(image) / 2
    y, x = yx * (toy.PIXEL_ARCSEC / toy.OVERSAMPLING)
    depth = rng.normal(0, _DEPTH_PER_RE * galaxy.re_arcsec, count)
    offsets = np.column_stack([x, y, depth]) * (kpc_per_arcsec / _KPC)

    mass, formed = 10**galaxy.log_mstar_msun, galaxy.sfr_msun_yr * _SFR_YEARS
    young = math.ceil(stars * _YOUNG_SURVIVING * formed / mass)
    masses = np.full(count, (mass - _YOUNG_SURVIVING * formed) / (stars - young))
    initial, scale = masses / _OLD_SURVIVING, rng.uniform(0.3, 0.7, count)
    initial[:young], scale[:young] = formed / max(young, 1), _YOUNG_SCALE
    masses[:young] = _YOUNG_SURVIVING * initial[:young]
    magnitudes = np.full(count, galaxy.mag - modulus_mag + 2.5 * math.log10(stars))
    # Rows that are not the galaxy's stars each outshine it, so that a reader which keeps one is found out.
    wind = young + rng.choice(stars + _WIND_ROWS - young, _WIND_ROWS, replace=False)
    scale[wind] = -1
    magnitudes[wind] = magnitudes[-_UNBOUND_ROWS:] = galaxy.mag - modulus_mag - 1
    fields = {
        "Masses": masses / _MSUN,
        "GFM_InitialMass": initial / _MSUN,
        "GFM_StellarFormationTime": scale,
        "GFM_Metallicity": np.full(count, 0.02),
        "GFM_StellarPhotometrics": np.broadcast_to(magnitudes[:, None], (count, 8)),
    }
    fields = {key: values.astype("float32") for key, values in fields.items()}
    fields["Coordinates"] = (offsets + _centre(seed, number)) % _BOX
    return fields, float(np.median(np.linalg.norm(offsets, axis=1)))


@cache
def _distance() -> tuple[float, float]:
    """Return kpc per arcsecond, and apparent minus absolute AB magnitude, in a study's default cosmology."""
    declared = DeclaredMock()
    cosmology = FlatLambdaCDM(declared.hubble_km_s_mpc, declared.omega_matter)
    modulus_mag = cosmology.distmod(REDSHIFT).value - 2.5 * math.log10(1 + REDSHIFT)
    return 1 / cosmology.arcsec_per_kpc_proper(REDSHIFT).value, modulus_mag


def _catalogue(seed: int, stars: int, radii: Array) -> dict[str, Fields]:
    galaxies = [snapshot_galaxy(seed, number) for number in range(len(radii))]
    centres = np.array([_centre(seed, number) for number in range(len(radii))])
    members = np.array([1 if one.is_central else 2 for one in galaxies], "int32")
    group = np.repeat(np.arange(len(galaxies), dtype="int32"), members)
    is_galaxy = np.diff(group, append=len(galaxies)) > 0

    def of_subhalos(values: Any, dtype: str = "float32") -> Array:
        return np.asarray(np.broadcast_to(values, len(galaxies))[group] * is_galaxy, dtype)

    sfr = of_subhalos([one.sfr_msun_yr for one in galaxies])
    return {
        "Group": {
            "GroupPos": centres,
            "GroupFirstSub": members.cumsum(dtype="int32") - members,
            "GroupNsubs": members,
            "GroupLenType": _by_type(np.full(len(galaxies), stars + _WIND_ROWS + _UNBOUND_ROWS, "int32")),
        },
        "Subhalo": {
            "SubhaloPos": centres[group],
            "SubhaloGrNr": group,
            "SubhaloFlag": np.ones(len(group), "uint8"),
            "SubhaloLenType": _by_type(of_subhalos(stars + _WIND_ROWS, "int32")),
            "SubhaloMassType": _by_type(of_subhalos([10**one.log_mstar_msun / _MSUN for one in galaxies])),
            "SubhaloHalfmassRadType": _by_type(of_subhalos(radii)),
            "SubhaloSFR": sfr,
            "SubhaloSFRinRad": sfr,
        },
    }


def _by_type(of_stars: Any) -> Array:
    """Return values with a last axis of particle types, in which only the stars' are not zero."""
    return np.asarray(np.multiply.outer(of_stars, np.arange(_TYPES) == _STARS))


def _hdf5(header: Mapping[str, Any], groups: Mapping[str, Fields]) -> bytes:
    with h5py.File(stream := io.BytesIO(), "w") as file:
        file.create_group("Header").attrs.update({**_HEADER, **header})
        for name, fields in groups.items():
            group = file.create_group(name)
            for key, values in fields.items():
                dataset = group.create_dataset(key, data=values)
                if name.startswith("PartType"):
                    unit = _UNITS.get(key, (0.0, 0.0, 0.0))
                    dataset.attrs.update(zip(("to_cgs", "a_scaling", "h_scaling"), unit, strict=True))
    return stream.getvalue()
