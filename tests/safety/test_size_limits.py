"""Files past the limits are refused by a process that has too little memory to read them."""

import bz2
import gzip
import json
import subprocess
import sys

import h5py
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from astropy.io import fits

from llrcore.io import limits

# Once its libraries are loaded, the process may grow by 256 MiB.
CAPPED = """
import json, pathlib, resource, sys
from llrcore.errors import InputError
from llrcore.checks.describe import describe
from llrcore.surveys.settings import DeclaredMock
from llrjobs.study.settings import load_study

most = int(pathlib.Path("/proc/self/statm").read_text().split()[5]) * resource.getpagesize() + 2**28
resource.setrlimit(resource.RLIMIT_DATA, (most, most))
messages = {}
for path in pathlib.Path(sys.argv[1]).iterdir():
    try:
        load_study(str(path)) if path.suffix == ".yaml" else describe(str(path), DeclaredMock(), "r")
    except (InputError, MemoryError) as error:
        messages[path.name] = repr(error)
print(json.dumps(messages))
"""
TOO_MANY_BYTES = f"more than {limits.MOST_BYTES:,} bytes"
REFUSALS = {
    "image.fits": TOO_MANY_BYTES,
    "image.fits.gz": TOO_MANY_BYTES,
    "cube.fits.bz2": TOO_MANY_BYTES,
    "tiles.fits.fz": TOO_MANY_BYTES,
    "galaxy.fits.gz": "only a whole field may have more than 100,000,000",
    "claim.fits": "ends within its data",
    "header.fits": "headers take more than",
    "hdus.fits": "more than 1,000 HDUs",
    "axes.fits": "more than 999 axes",
    "text.csv": TOO_MANY_BYTES,
    "text.csv.gz": "more than 200 times its size",
    "text.csv.bz2": "more than 200 times its size",
    "numbers.csv.gz": TOO_MANY_BYTES,
    "words.parquet": TOO_MANY_BYTES,
    "rows.hdf5": "more than 50,000,000 rows",
    "chunk.hdf5": TOO_MANY_BYTES,
    "large.yaml": "more than 1,048,576 bytes",
    "aliases.yaml": "aliases expand",
    "merges.yaml": "aliases expand",
    "deep.yaml": "nested more than 32",
}


def header(*shape, **cards):
    axes = {f"NAXIS{axis + 1}": size for axis, size in enumerate(shape)}
    return (
        fits.Header({"SIMPLE": True, "BITPIX": -32, "NAXIS": len(shape)} | axes | cards).tostring().encode()
    )


def sparse(path, start):
    """Write a file of 8 GiB that takes no room on disk."""
    with path.open("wb") as file:
        file.write(start)
        file.truncate(2**33)


def write_images(folder):
    zeros = bytes(2**24)  # compressed streams may be joined end to end
    sparse(folder / "image.fits", header(40_000, 40_000))
    sparse(folder / "header.fits", header(8, 8).replace(b"END", b"   "))
    for name, pack, shape in (
        ("image.fits.gz", gzip.compress, (30_000, 30_000)),
        ("cube.fits.bz2", bz2.compress, (1000, 1000, 1000)),
        ("galaxy.fits.gz", gzip.compress, (20_000, 20_000)),
    ):
        (folder / name).write_bytes(pack(header(*shape)) + pack(zeros) * 256)
    (folder / "claim.fits").write_bytes(header(5000, 5000, 20))
    (folder / "axes.fits").write_bytes(header(8, 8, NAXIS=10**9))
    (folder / "hdus.fits").write_bytes(header() + fits.ImageHDU().header.tostring().encode() * 2000)
    tiles = folder / "tiles.fits.fz"
    fits.HDUList([fits.PrimaryHDU(), fits.CompImageHDU(np.zeros((8, 8), "int32"))]).writeto(tiles)
    tiles.write_bytes(tiles.read_bytes().replace(b"ZNAXIS1 = %20d" % 8, b"ZNAXIS1 = %20d" % 10**9))


def write_tables(folder):
    rows = b"1,2\n" * 2**18
    sparse(folder / "text.csv", b"id,a\n")
    (folder / "text.csv.gz").write_bytes(gzip.compress(rows) * 4096)
    (folder / "text.csv.bz2").write_bytes(bz2.compress(bytes(2**24)) * 256)
    numbers = np.random.default_rng(0).integers(48, 58, 2**20, dtype="uint8").tobytes()
    sparse(folder / "numbers.csv.gz", gzip.compress(numbers, 1) * 100)
    words = pa.DictionaryArray.from_arrays(np.zeros(10**5, "int32"), ["x" * 10**5])
    pq.write_table(pa.table({"id": words}), folder / "words.parquet", store_schema=False)
    with h5py.File(folder / "rows.hdf5", "w") as file:
        file.create_dataset("id", (10**10,), "int64", chunks=(10**6,), compression="gzip")
    with h5py.File(folder / "chunk.hdf5", "w") as file:
        file.create_dataset("id", (10,), "int64", maxshape=(None,), chunks=(4 * 10**8,), compression="gzip")


def write_studies(folder):
    sparse(folder / "large.yaml", b"name: a\n")
    (folder / "deep.yaml").write_text("name: " + "[" * 5000)
    for name, form in (("aliases", "[{}]"), ("merges", "{{<<: [{}]}}")):
        levels = [f"k{n + 1}: &a{n + 1} " + form.format(", ".join([f"*a{n}"] * 10)) for n in range(12)]
        (folder / f"{name}.yaml").write_text("\n".join(["k0: &a0 {a: b}", *levels]))


@pytest.mark.skipif(sys.platform != "linux", reason="the cap on memory is Linux's")
def test_files_past_the_limits_are_refused_under_a_memory_cap(tmp_path):
    for write in (write_images, write_tables, write_studies):
        write(tmp_path)
    messages = json.loads(subprocess.check_output([sys.executable, "-c", CAPPED, tmp_path], timeout=300))
    assert messages.keys() == REFUSALS.keys()
    assert {name: text for name, text in messages.items() if REFUSALS[name] not in text} == {}
