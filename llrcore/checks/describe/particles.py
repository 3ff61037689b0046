"""What a file of particles is, or a chunk of a Subfind catalogue."""

import struct

import numpy as np

from llrcore.catalogs import subfind
from llrcore.checks.describe.facts import Facts, or_note
from llrcore.errors import UnusableImageError
from llrcore.io import urls
from llrcore.io.gadget.files import HDF5_SUFFIX, chunk_number
from llrcore.simulations.particles.assembly import BORN, MAGNITUDE
from llrcore.simulations.particles.hdf5 import GAS, STARS, ParticleFile, blocks, open_particles
from llrcore.simulations.particles.layout import Layout
from llrcore.simulations.particles.reading import NO_STARS
from llrcore.simulations.particles.tables import read_array

_TIPSY = struct.Struct(">d5i")
_HELD = {
    "initial_mass_msun": "initial masses",
    BORN: "ages",
    "age_gyr": "ages",
    "metallicity": "metallicities",
}


def describe_particles(url: str) -> Facts | None:
    """Return the facts of such a file, or None for any other."""
    if url.lower().endswith(".npy"):
        table = read_array(url)
        return {"format": "table", "stored_as": "npy", "rows": len(table), "columns": list(table)}
    if not HDF5_SUFFIX.search(url):
        return _describe_tipsy(url)
    with open_particles(url, Layout()) as file:
        if any(file.member(f"PartType{number}") is not None for number in range(6)):
            return _describe_snapshot(file)
        if len(file.stated.values(*subfind.TOTALS["Subhalo"])) or file.member(subfind.COUNT) is not None:
            return _describe_catalog(file)
    return None


def _describe_snapshot(file: ParticleFile) -> Facts:
    header, count = file.frame.header, file.count(STARS)
    is_chunk = (header.files or 1) > 1 and chunk_number(file.url) >= 0
    stars = sum(int(file.are_stars(rows).sum()) for rows in blocks(0, count))
    if not (stars or is_chunk):
        raise UnusableImageError(NO_STARS)
    facts: Facts = {"format": "particles", "code": file.code, "stars": stars, "wind": count - stars}
    facts |= {
        "gas": file.count(GAS),
        "redshift": header.redshift and file.frame.redshift,
        "hubble": header.hubble,
    }
    if is_chunk:
        facts["chunks"] = header.files

    def mass() -> Facts:
        parts = (file.masses_msun(STARS, rows)[file.are_stars(rows)].sum() for rows in blocks(0, count))
        return {"stellar_mass_msun": float(sum(parts))}

    facts |= or_note(mass, "stellar_mass_msun")
    return facts | or_note(lambda: stars_facts(file)) if stars and "note" not in facts else facts


def stars_facts(file: ParticleFile) -> Facts:
    """Read some stars as a run would, which shows any key that the study must give."""
    rows = next(blocks(0, file.count(STARS)))
    found = file.columns(STARS, rows, file.positions_kpc(STARS, rows), np.ones(rows.stop, bool))
    if BORN in found:
        file.frame.ages_gyr(found[BORN])
    bands = [name.removeprefix(MAGNITUDE) for name in found if name.startswith(MAGNITUDE)]
    held = [text for name, text in _HELD.items() if name in found]
    return {"length_unit_kpc": file.kpc(STARS), "stars_have": held, "bands": bands}


def _describe_catalog(file: ParticleFile) -> Facts:
    names, header = list(file.member("Subhalo") or ()), file.frame.header
    facts: Facts = {"format": "groupcat", "rows": len(file.member(f"Subhalo/{names[0]}")) if names else 0}
    total = file.stated.number(*subfind.TOTALS["Subhalo"])
    facts |= {"subhalos_in_all_chunks": total and int(total), "chunks": header.files}
    facts |= {"redshift": header.redshift and file.frame.redshift}
    facts |= {"hubble": header.hubble, "columns": names}
    if (counts := file.member(subfind.COUNT)) is not None and counts.shape[-1] <= subfind.STARS:
        facts["note"] = f"It lists no stars: its run has only {counts.shape[-1]} types of particle."
    return facts


def _describe_tipsy(url: str) -> Facts | None:
    if urls.stat(url) is None or len(start := urls.read(url, start=0, end=_TIPSY.size)) < _TIPSY.size:
        return None
    _, total, dimensions, gas, dark, stars = _TIPSY.unpack(start)
    if dimensions != 3 or total != gas + dark + stars:
        return None
    note = "A study cannot read Tipsy. Load it with pynbody or yt, and score it through the Python API."
    return {"format": "tipsy", "stars": stars, "gas": gas, "stellar_mass_msun": None, "note": note}
