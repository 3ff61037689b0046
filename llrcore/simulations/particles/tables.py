"""One galaxy's stars as the rows of a table."""

import numpy as np
import pandas as pd

from llrcore.errors import InputError, UnusableImageError
from llrcore.io import urls
from llrcore.io.gadget.header import LENGTH, MASS, TIME, CodeUnit
from llrcore.io.tables.reading import AbsentColumnError, column_name, read_table
from llrcore.io.tables.stored import check_size, opened
from llrcore.simulations.particles.assembly import BORN, MAGNITUDE, POSITION, centred, galaxy_of, lightless
from llrcore.simulations.particles.frame import Frame
from llrcore.simulations.particles.galaxy import Particles
from llrcore.simulations.particles.layout import COLUMNS, Layout, code_unit

_REQUIRED = ("x", "y", "z", "mass")
_QUANTITIES = dict.fromkeys("xyz", LENGTH) | {"mass": MASS, "initial_mass": MASS}


def read_star_table(url: str, layout: Layout, *, light: bool = False) -> Particles:
    """Read a table in any format that a catalogue may have, or a NumPy array with a row for each star."""
    if (file := urls.stat(url)) and not file.size:
        raise UnusableImageError("it is empty, so it has no stars")
    theirs = {name: column_name(layout.columns.get(name, name)) for name in COLUMNS}
    table, frame = _rows(url, layout, theirs), Frame(url, layout)
    held = {name for name, label in theirs.items() if label in table}
    if light and not any(name.startswith(("age_gyr", BORN, MAGNITUDE)) for name in held):
        raise lightless(url)
    if BORN in held and "age_gyr" not in held:
        frame.require_cosmology()
    columns, factors = {}, {}
    for name, label in theirs.items():
        if label in table:
            stated = table.attrs.get("units", {}).get(label, "")
            factors[name] = _factor(name, stated, frame)
            columns[name] = table[label].to_numpy("float64") * factors[name]
    columns[POSITION] = np.column_stack([columns.pop(axis) for axis in "xyz"])
    stars = {
        f"{name}_msun" if _QUANTITIES.get(name) == MASS else name: values for name, values in columns.items()
    }
    found, sphere = centred(stars, frame, frame.box_kpc(factors["x"]))
    return galaxy_of(found, None, sphere, frame.known_redshift)


def read_array(url: str) -> pd.DataFrame:
    """Read a ``.npy`` file of rows. Its columns are numbered from 1, unless it names them."""
    with opened(url, "a NumPy array of rows") as stream:
        values = np.load(stream, allow_pickle=False)
        check_size(url, rows=len(values), size=values.nbytes)
        table = pd.DataFrame(values).astype("float64")
    return table.rename(columns=column_name if values.dtype.names else lambda place: f"column_{place + 1}")


def _rows(url: str, layout: Layout, theirs: dict[str, str]) -> pd.DataFrame:
    required = {theirs[name] for name in (*_REQUIRED, *layout.columns)}
    try:
        if not url.lower().endswith(".npy"):
            wanted = list(theirs.values())
            return read_table(
                url,
                required=required,
                numeric=wanted,
                only=wanted,
                ids=(),
                table=layout.table,
                names=layout.names,
            )
        table = read_array(url)
        if len(layout.names) == len(table.columns):
            table.columns = list(map(column_name, layout.names))
        if absent := sorted(required - set(table)):
            raise AbsentColumnError(
                f"{url} has no column {absent[0]}. It has: {', '.join(table.columns[:60])}."
            )
        return table
    except AbsentColumnError as error:
        raise InputError(
            f"{error} Under `layout`, name the right ones in `columns`, or list them all in `names`."
        ) from None


def _factor(name: str, stated: str, frame: Frame) -> float:
    """Return what turns a column into our unit. ``stated`` is the unit that the file gives it, if any."""
    quantity = TIME if name == "age_gyr" else _QUANTITIES.get(name)
    if quantity is None:
        return 1.0
    try:
        own = code_unit(stated, quantity) if stated else CodeUnit(1) if quantity == TIME else None
    except ValueError as error:
        raise InputError(f"{frame.url}: for {name}, {error}.") from None
    return frame.factor(quantity, own)
