"""One galaxy's particles in physical units, as every reader gives them and the renderer takes them."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from llrcore.arrays import Array


@dataclass(frozen=True, kw_only=True)
class Stars:
    """Star particles, without wind. A quantity that their source lacks is None.

    ``position_kpc`` is (n, 3), from the galaxy's centre. ``metallicity`` is a mass fraction. ``magnitudes``
    are the source's own, by SDSS band: absolute, AB and in the rest frame.
    """

    position_kpc: Array
    mass_msun: Array
    initial_mass_msun: Array | None = None
    age_gyr: Array | None = None
    metallicity: Array | None = None
    magnitudes: Mapping[str, Array] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Gas:
    """Gas cells or particles. ``neutral_hydrogen_fraction`` is neutral hydrogen's share of the whole mass."""

    position_kpc: Array
    mass_msun: Array
    density_msun_kpc3: Array | None = None
    metallicity: Array | None = None
    neutral_hydrogen_fraction: Array | None = None
    sfr_msun_yr: Array | None = None


@dataclass(frozen=True, kw_only=True)
class Particles:
    """A galaxy, the ``redshift`` of its snapshot, and its comoving place in the box if that is known."""

    stars: Stars
    gas: Gas | None = None
    redshift: float = 0
    centre_mpc: tuple[float, ...] = ()
