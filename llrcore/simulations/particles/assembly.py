"""From columns in physical units to one centred galaxy. Every reader ends here."""

from dataclasses import dataclass

import numpy as np

from llrcore.arrays import Array
from llrcore.errors import InputError, UnusableImageError
from llrcore.simulations.particles.frame import Frame
from llrcore.simulations.particles.galaxy import Gas, Particles, Stars

Columns = dict[str, Array]
"""By the names of the fields of `Stars` or `Gas`. Stars may also have `BORN`, and `MAGNITUDE` and a band."""
POSITION, BORN, MAGNITUDE = "position_kpc", "formation_scale_factor", "mag_"
MOST_PARTICLES = 5_000_000
"""Of one kind in a galaxy, which keeps a worker under 2 GB."""
GAS_RADIUS_KPC = 100.0
_MEDIAN_RADIUS_KPC, _FARTHEST_KPC = (0.05, 500), 10_000
_NEAREST_KPC = 30
_SHRINK, _CORE_SHARE, _CORE_STARS = 0.7, 0.02, 32


@dataclass(frozen=True)
class Sphere:
    """A region of a box, which is periodic if ``box_kpc`` is given and above 0."""

    centre_kpc: Array
    box_kpc: Array | None
    radius_kpc: float = np.inf

    def offsets(self, position_kpc: Array) -> Array:
        """Return the shortest way from its centre to each place."""
        offsets = np.asarray(position_kpc - self.centre_kpc)
        if self.box_kpc is not None and self.box_kpc.all():
            for along, side in zip(offsets.T, self.box_kpc, strict=True):
                along -= side * np.round(along / side)
        return offsets

    def holds(self, position_kpc: Array) -> Array:
        """Tell which places lie in it. NaN does, so that it is reported and not dropped."""
        return ~(_radii(self.offsets(position_kpc)) > self.radius_kpc)


def require_few_enough(count: int, kind: str) -> None:
    if count > MOST_PARTICLES:
        raise UnusableImageError(f"it has over {MOST_PARTICLES:,} {kind}, the most that are rendered")


def lightless(url: str) -> InputError:
    """Return the refusal of a file whose stars cannot be given any light, whatever the study adds."""
    return InputError(
        f"The particles in {url} lack the stars' ages, and have no magnitudes. Save or download them with "
        "ages and metallicities, or with magnitudes in the survey's band."
    )


def rows_of(columns: Columns, kept: Array) -> Columns:
    return columns if kept.all() else {name: values[kept] for name, values in columns.items()}


def centred(
    stars: Columns, frame: Frame, box_kpc: Array | None, centre_kpc: Array | None = None
) -> tuple[Stars, Sphere]:
    """Return a galaxy's stars without wind, and the sphere in which its gas is needed.

    Without ``centre_kpc``, the centre is found by shrinking spheres.

    Raises
    ------
    UnusableImageError
        If there are no stars, or they cannot be one galaxy in these units.
    """
    if BORN in stars:
        stars = rows_of(stars, ~(stars[BORN] <= 0))
    position, mass = stars[POSITION], stars["mass_msun"]
    if not len(mass):
        raise UnusableImageError("it has no stars")
    require_few_enough(len(mass), "stars")
    if not (np.isfinite(position).all() and np.isfinite(mass).all() and mass.min() >= 0 and mass.any()):
        raise UnusableImageError("some of its stars' coordinates or masses are missing or impossible")
    if box_kpc is not None and (np.abs(position).max(axis=0) > 1.01 * box_kpc).any() and box_kpc.all():
        box_kpc = None  # some files give it in another unit than their coordinates
    if is_sought := centre_kpc is None:
        centre_kpc = position[0] + _densest(Sphere(position[0], box_kpc).offsets(position), mass)
    sphere = Sphere(np.asarray(centre_kpc), box_kpc, GAS_RADIUS_KPC)
    offsets = sphere.offsets(position)
    _check_extent(_radii(offsets), box_kpc is not None, is_sought, frame.url)

    age = frame.ages_gyr(stars[BORN]) if BORN in stars and "age_gyr" not in stars else stars.get("age_gyr")
    initial, metallicity = stars.get("initial_mass_msun"), stars.get("metallicity")
    if initial is not None and not 0.9 < (ratio := initial.sum() / mass.sum()) < 5:
        raise UnusableImageError(
            f"its stars' initial masses are {ratio:.3g} times their masses; check their unit"
        )
    if metallicity is not None and (median := np.median(metallicity)) > 0.12:
        raise UnusableImageError(
            f"its stars' median metallicity is {median:.3g}; give mass fractions, in which the Sun's is 0.014"
        )
    bands = {
        name.removeprefix(MAGNITUDE): values for name, values in stars.items() if name.startswith(MAGNITUDE)
    }
    found = Stars(
        position_kpc=offsets,
        mass_msun=mass,
        initial_mass_msun=initial,
        age_gyr=age,
        metallicity=metallicity,
        magnitudes=bands,
    )
    return found, sphere


def galaxy_of(stars: Stars, gas: Columns | None, sphere: Sphere, redshift: float) -> Particles:
    """Join what `centred` gave to the gas, whose positions are still the box's."""
    if gas is not None:
        gas = gas | {POSITION: sphere.offsets(gas[POSITION])}
    box, centre = sphere.box_kpc, sphere.centre_kpc
    # Coordinates that were centred on their galaxy no longer say where it is.
    is_placed = box is not None and box.all() and np.abs(centre).max() > _NEAREST_KPC
    return Particles(
        stars=stars,
        gas=None if gas is None else Gas(**gas),
        redshift=redshift,
        centre_mpc=tuple((centre % box * (1 + redshift) / 1000).tolist()) if is_placed else (),
    )


def _radii(offsets: Array) -> Array:
    return np.asarray(np.sqrt(np.einsum("ij,ij->i", offsets, offsets)))


def _densest(position: Array, mass: Array) -> Array:
    """Close in on the centre of mass of ever fewer stars (Power et al. 2003)."""
    fewest, centre = max(_CORE_STARS, _CORE_SHARE * len(mass)), np.median(position, axis=0)
    while (count := int(_SHRINK * len(mass))) >= fewest:
        nearest = np.argpartition(_radii(position - centre), count)[:count]
        position, mass = position[nearest], mass[nearest]
        centre = mass @ position / mass.sum() if mass.any() else centre
    return np.asarray(centre)


def _check_extent(radii: Array, has_box: bool, is_sought: bool, url: str) -> None:
    if not has_box and radii.max() > _FARTHEST_KPC:
        raise InputError(
            f"{url} has stars {radii.max() / 1000:,.0f} Mpc apart. If it lies across the edge of a "
            "periodic box, set `box_size` under `layout`; if not, check its unit of length."
        )
    if not is_sought and radii.min() > _NEAREST_KPC:
        raise UnusableImageError(
            f"none of its stars is within {_NEAREST_KPC} kpc of its centre; check that the catalogue is "
            "of this snapshot, and its units"
        )
    low, high = _MEDIAN_RADIUS_KPC
    if len(radii) > _CORE_STARS and not low < (radius := np.median(radii)) < high:
        remedy = "; for a whole box, use `snapshot`" if is_sought and radius > low else ""
        raise UnusableImageError(
            f"half of its stars lie within {radius:,.3g} kpc, which is no galaxy's size; check its unit of "
            f"length{remedy}"
        )
