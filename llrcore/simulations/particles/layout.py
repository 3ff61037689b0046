"""The keys under a simulation's ``layout``: what its particle files do not say of themselves."""

import difflib
import re
from typing import Annotated, Any

from astropy import units
from pydantic import Field, ValidationInfo, field_validator

from llrcore.io import little_h
from llrcore.io.gadget.header import LENGTH, MASS, TIME, CodeUnit
from llrcore.settings import Index, Positive, Settings

BANDS = "ugriz"
COLUMNS = (
    *("x", "y", "z", "mass", "initial_mass", "age_gyr", "formation_scale_factor", "metallicity"),
    *(f"mag_{band}" for band in BANDS),
)
"""Our names for the columns of a table of stars."""
UNIT_EXAMPLES = {LENGTH: "ckpc/h", MASS: "1e10 Msun/h", TIME: "Gyr"}
_OURS = {LENGTH: "kpc", MASS: "Msun", TIME: "Gyr"}


def code_unit(text: str, quantity: str) -> CodeUnit:
    """Read a unit of length, mass or time. A length is physical unless it starts with c, as ``ckpc`` does."""
    if isinstance(unit := little_h.parse_unit(re.sub(r"\bp(?=[kM]pc)", "", text)), units.UnitBase):
        unit, h_power = little_h.without_h(unit)
        if unit.is_equivalent(_OURS[quantity]):
            return CodeUnit(float(unit.to(_OURS[quantity])), little_h.is_comoving(text), h_power)
    raise ValueError(f"{text!r} is not a unit of {quantity}, such as {UNIT_EXAMPLES[quantity]}")


class Layout(Settings):
    """Facts of a run that its particle files lack. A key that contradicts a file stops the run."""

    length_unit: str | None = None
    """The unit of the coordinates, such as `ckpc/h`. A length is physical unless it starts with `c`."""
    mass_unit: str | None = None
    """The unit of the masses, such as `1e10 Msun/h`."""
    hubble: Annotated[float, Field(ge=0.2, le=2)] | None = None
    """The run's Hubble parameter h."""
    omega_matter: Annotated[Positive, Field(le=1)] | None = None
    """The run's matter density Ωm, in a flat universe. With h, it turns scale factors into ages."""
    snapshot_redshift: Annotated[float, Field(ge=0, le=100)] | None = None
    """The snapshot's own redshift."""
    box_size: Annotated[float, Field(ge=0)] | None = None
    """The side of the periodic box, in the unit of the coordinates, or 0 if the run is not periodic. It
    replaces the file's value."""
    columns: dict[str, str] = Field(default_factory=dict)
    """For a table of stars: its own name for each standard column, as in `{mass: Masses, x: 'Pos[0]'}`."""
    names: tuple[str, ...] = ()
    """The names of the columns, for a table of stars that has no header."""
    table: Index | str | None = None
    """The name or number of one of several tables in a file. An HDF5 file is read as a table only if
    `columns`, `names` or `table` is set."""

    @property
    def is_of_tables(self) -> bool:
        return bool(self.columns or self.names) or self.table is not None

    @field_validator("length_unit", "mass_unit")
    @classmethod
    def _is_a_unit(cls, text: str | None, info: ValidationInfo) -> str | None:
        if text is not None:
            code_unit(text, str(info.field_name).removesuffix("_unit"))
        return text

    @field_validator("columns")
    @classmethod
    def _are_ours(cls, columns: dict[str, str]) -> Any:
        for name in sorted(set(columns) - set(COLUMNS)):
            nearest = difflib.get_close_matches(name.lower(), COLUMNS, n=1, cutoff=0.5)
            hint = f"did you mean `{nearest[0]}`?" if nearest else "ours comes first, as in `mass: Masses`"
            raise ValueError(f"`{name}` is not one of our names for a star's columns; {hint}")
        return columns
