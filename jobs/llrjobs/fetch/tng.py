"""The files of a TNG or Illustris snapshot, and where the IllustrisTNG web API keeps them.

Every stored name is made here. None comes from the server.
"""

import re

from llrcore.catalogs.joins import join_key
from llrcore.catalogs.load import load_catalog
from llrcore.catalogs.settings import Catalogued
from llrcore.errors import InputError
from llrcore.io import urls
from llrjobs.fetch.archive import Archive, LackingError
from llrjobs.fetch.batch import Batch
from llrjobs.study.fetch import SimulationFetch

_IMAGES = {
    "sdss": {"broadband_{id}.fits": "skirt/broadband_sdss.fits"},
    "pogs": {"broadband_{id}.fits": "skirt/broadband_pogs.fits"},
    "sunrise": {"broadband_{id}.fits": "stellar_mocks/broadband.fits"},
    "hsc": {
        f"shalo_{{snapshot:03d}}-{{id}}_v{n}_HSC_GRIZY.fits": f"skirt/skirt_images_hsc_realistic_v{n}.fits"
        for n in range(4)
    },
    # A list of fields would be refused by the snapshots that lack one of them.
    "particles": {"cutout_{id}.hdf5": "cutout.hdf5?stars=all"},
    "particles_and_gas": {"cutout_{id}.hdf5": "cutout.hdf5?stars=all&gas=all"},
}
_CHUNK = re.compile(r"[\w-]+\.(\d{1,5})\.hdf5", re.ASCII)
_MOST_SUBHALOS = 100_000


def claim_folder(settings: SimulationFetch) -> None:
    """Mark the destination as one simulation's: all simulations give their files the same names."""
    marker = f"{settings.into}/simulation.txt"
    try:
        owner = urls.read(marker).decode(errors="replace").strip()
    except urls.MissingFileError:
        urls.write(marker, f"{settings.simulation}\n".encode())
        return
    if owner != settings.simulation:
        raise InputError(
            f"{settings.into} is the folder of {owner}, as {marker} says. "
            f"Give {settings.simulation} another `into`."
        )


def list_chunks(settings: SimulationFetch, archive: Archive) -> dict[str, str]:
    """Return the group catalogue's chunks, as `Batch.files`. Only the last part of a listed URL is used."""
    folder, snapshot = f"{settings.simulation}/files", settings.snapshot
    path = f"{folder}/groupcat-{snapshot}/"
    try:
        listing = archive.read_json(path)
    except LackingError as error:
        raise InputError(f"{archive.root}/{path}: {error}. Check `simulation` and `snapshot`.") from None
    listed = listing.get("files") if isinstance(listing, dict) else None
    found = [_CHUNK.fullmatch(urls.name(str(url))) for url in listed] if isinstance(listed, list) else []
    chunks = {int(chunk[1]): chunk[0] for chunk in found if chunk}
    if not chunks or sorted(chunks) != list(range(len(found))):
        raise InputError(
            f"{archive.root}/{path} is not a list of a group catalogue's chunks, numbered from 0."
        )
    return {
        f"groups_{snapshot:03d}/fof_subhalo_tab_{snapshot:03d}.{number}.hdf5": f"{folder}/{name}"
        for number, name in chunks.items()
    }


def image_files(title: str, settings: SimulationFetch, entry: Catalogued) -> Batch:
    """Return the images, or cutouts of particles, of the subhalos that the entry's catalogue keeps."""
    ids = join_key(load_catalog(entry).rows["id"])
    if len(wrong := ids[~ids.str.fullmatch(r"[0-9]+")]):
        raise InputError(f"{entry.catalog_name} has the ID {wrong.iloc[0]}, which is not a subhalo's number.")
    if len(ids) > _MOST_SUBHALOS:
        raise InputError(
            f"{entry.catalog_name} keeps {len(ids):,} subhalos, far more than have images. "
            "Cut it, as with `cuts: {log_mstar_msun: [9.5, null]}`."
        )
    folder = f"{settings.images}/snapnum_{settings.snapshot:03d}"
    subhalos = f"{settings.simulation}/snapshots/{settings.snapshot}/subhalos"
    files = {
        f"{folder}/data/{name.format(id=number, snapshot=settings.snapshot)}": f"{subhalos}/{number}/{path}"
        for number in ids
        for name, path in _IMAGES[settings.images].items()
    }
    return Batch(title=title, into=settings.into, files=files, missing=f"{folder}/missing.csv")
