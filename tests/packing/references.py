"""The stored references, and changed copies of them."""

import io
import json
import zipfile

import pyarrow.parquet as pq

from llrcore.io.manifest import Folder, FolderWriter
from support import REPOSITORY

FOLDERS = {version: REPOSITORY / f"tests/fixtures/version-{version}/reference" for version in (1, 2)}
SECRET = "s3cr3t-signature"
SIGNED = f"?X-Amz-Expires=60&X-Amz-Signature={SECRET}"


def changed(url, files=(), key=None):
    """Write a valid copy of the later reference, with some files replaced by bytes, tables or JSON."""
    source = Folder(str(FOLDERS[2]))
    writer = FolderWriter(str(url), source.key if key is None else key)
    writer.copy(source)
    for name, content in dict(files).items():
        if name.endswith(".parquet") and not isinstance(content, bytes):
            content = content.to_parquet(index=False)
        writer.write(name, content if isinstance(content, bytes) else json.dumps(content).encode())
    writer.finish()
    return str(url)


def members(file):
    with zipfile.ZipFile(file) as zipped:
        return {name: zipped.read(name) for name in zipped.namelist()}


def searchable(files):
    """Return the names and bytes of some files, and the decoded cells and metadata of their tables."""
    parts = [*(name.encode() for name in files), *files.values()]
    for name in (name for name in files if name.endswith(".parquet")):
        table = pq.read_table(io.BytesIO(files[name]), use_threads=False)
        text = table.select([one.name for one in table.schema if not str(one.type).startswith("double")])
        parts.append(repr((table.schema.names, table.schema.metadata, text.to_pydict())).encode())
    return b"\n".join(parts)


def stored_under(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def small_study(folder, images="1?"):
    """Write a study of ten of the stored simulation's images."""
    entry = {"images": f"{FOLDERS[1].parent}/smooth/{images}.fits.gz", "zero_point_mag": 22.5}
    folder.mkdir(exist_ok=True, parents=True)
    study = {"simulations": {"smooth": entry | {"pixel_scale_arcsec": 0.198}}}
    (folder / "study.yaml").write_text(json.dumps(study))
    return str(folder / "study.yaml")
