"""A run's units, cosmology and box, from its file and the study together."""

import math
from dataclasses import dataclass, field

import numpy as np

from llrcore.arrays import Array
from llrcore.errors import InputError, UnusableImageError
from llrcore.io.gadget.header import HUBBLE_TIME_GYR, CodeUnit, Header
from llrcore.simulations.particles.layout import UNIT_EXAMPLES, Layout, code_unit

_SAME = 0.01
_FACTS = {
    "snapshot_redshift": ("redshift", "its redshift"),
    "hubble": ("hubble", "h"),
    "omega_matter": ("omega_matter", "Ωm"),
}
"""By a key of `Layout`: its field of `Header`, and its name in a message."""
_OTHER_RUNS = "If other files need it, they are of another run: give each run its own entry in `simulations`."


@dataclass(frozen=True)
class Frame:
    """A fact is asked for only when it is needed. One that is unknown or contradicted raises `InputError`."""

    url: str
    layout: Layout
    header: Header = field(default_factory=Header)

    @property
    def redshift(self) -> float:
        """The snapshot's. Simulations give their last one's as a rounding error."""
        redshift = self._needed("snapshot_redshift")
        return redshift if redshift > 1e-6 else 0.0

    @property
    def known_redshift(self) -> float:
        """The same, or 0 where nothing states it."""
        return (
            0.0 if self.header.redshift is None and self.layout.snapshot_redshift is None else self.redshift
        )

    @property
    def hubble(self) -> float:
        return self._needed("hubble")

    def factor(self, quantity: str, own: CodeUnit | None = None) -> float:
        """Return a stored 1 in physical kpc, M☉ or Gyr. ``own`` is any unit that the values state."""
        key, own = f"{quantity}_unit", own or self.header.units.get(quantity)
        text = getattr(self.layout, key, None)
        factors = [self.physical(unit) for unit in (own, code_unit(text, quantity) if text else None) if unit]
        if not factors:
            raise InputError(
                f"{self.url} does not state its unit of {quantity}. Set `{key}` under `layout`; TNG, "
                f"CAMELS, SIMBA and FIRE use {UNIT_EXAMPLES[quantity]}."
            )
        if not math.isclose(factors[0], factors[-1], rel_tol=_SAME):
            raise InputError(
                f"{self.url} states a unit of {quantity} {factors[0] / factors[-1]:.4g} times {text}. "
                f"Remove `{key}` from `layout`. {_OTHER_RUNS}"
            )
        return factors[0]

    def physical(self, unit: CodeUnit) -> float:
        self._require(*["snapshot_redshift"] * bool(unit.a_power), *["hubble"] * bool(unit.h_power))
        by_expansion = (1 + self.redshift) ** -unit.a_power if unit.a_power else 1
        return float(unit.factor * by_expansion * (self.hubble**unit.h_power if unit.h_power else 1))

    def box_kpc(self, kpc: float) -> Array | None:
        """Return the sides of the periodic box, given the unit of the coordinates. None if it is unknown."""
        sides = self.header.box
        if self.layout.box_size is not None:
            sides = (self.layout.box_size,) * 3
        return None if sides is None else kpc * np.array(sides, "float64")

    def ages_gyr(self, born: Array) -> Array:
        """Return the time since these scale factors, in a flat universe of matter and Λ."""
        self.require_cosmology()
        matter, now = self._needed("omega_matter"), 1 / (1 + self.redshift)
        if not 0 < matter <= 1 or abs(matter + (self.header.omega_lambda or 1 - matter) - 1) > _SAME:
            raise InputError(
                f"{self.url} is not of a flat universe. Give its stars as a table, with `age_gyr`."
            )
        if (latest := born.max(initial=0)) > now * (1 + 1e-3):
            raise UnusableImageError(
                f"a star's formation scale factor is {latest:.4g}, but the snapshot's is only {now:.4g}"
            )
        vacuum, rate = max(1 - matter, 1e-9), self.header.hubble_km_s_mpc or 100 * self.hubble
        then, today = (np.arcsinh(np.sqrt(vacuum / matter * a**3)) for a in (born, now))
        return np.asarray((today - then).clip(0) * 2 / 3 * HUBBLE_TIME_GYR / rate / math.sqrt(vacuum))

    def require_cosmology(self) -> None:
        """Ask for all that turns scale factors into ages."""
        self._require(*(key for key in _FACTS if key != "hubble" or not self.header.hubble_km_s_mpc))

    def _require(self, *keys: str) -> None:
        """Ask for those that are unknown, all at once."""
        if unknown := [key for key in keys if self._stated(key) == (None, None)]:
            names, asked = " or ".join(_FACTS[key][1] for key in unknown), "` and `".join(unknown)
            raise InputError(f"{self.url} does not state {names}. Set `{asked}` under `layout`.")

    def _stated(self, key: str) -> tuple[float | None, float | None]:
        return getattr(self.header, _FACTS[key][0]), getattr(self.layout, key)

    def _needed(self, key: str) -> float:
        self._require(key)
        (own, declared), name = self._stated(key), _FACTS[key][1]
        if own is not None and declared is not None and abs(own - declared) > 1e-3:
            raise InputError(
                f"{self.url} gives {name} as {own:.4g}. Remove `{key}` from `layout`. {_OTHER_RUNS}"
            )
        return float(own if own is not None else declared or 0)
