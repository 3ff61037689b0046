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
    """One galaxy's particles, in physical units and about its centre."""

    stars: Stars
    """Its stars' ``position_kpc`` and ``mass_msun``, with any ages, metallicities and magnitudes."""
    gas: Gas | None = None
    """Its gas, if that was read for resolved dust."""
    redshift: float = 0
    """The redshift of its snapshot."""
    centre_mpc: tuple[float, ...] = ()
    """Its comoving position in the box, or empty if that is unknown."""

    def __repr__(self) -> str:
        mass, gas = self.stars.mass_msun, f", {len(self.gas.mass_msun):,} of gas" if self.gas else ""
        return f"<Particles: {len(mass):,} stars of {mass.sum():.3g} Msun{gas}, at z = {self.redshift:.3g}>"
