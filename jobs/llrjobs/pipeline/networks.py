"""Stored networks: loading one, and telling which ones scored a shard."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from llrcore.errors import DamagedFileError
from llrcore.io import urls
from llrcore.io.manifest import MANIFEST, Folder

if TYPE_CHECKING:
    from llrcore.model.network import PixelCNN

NETWORK_FILE = "network.npz"


def load_network(trained: Folder, *, xla: bool) -> "PixelCNN":
    """Return a trained network, ready to score. Only this imports Keras."""
    from llrcore.model.network import PixelCNN

    network = PixelCNN.from_bytes(trained.read(NETWORK_FILE))
    network.compile(jit_compile=xla)
    return network


def network_checksum(trained: Folder) -> str:
    """Identify a network by its content: training again on a GPU gives another under the same key."""
    return str(trained.files[NETWORK_FILE]["sha256"])


def require_networks(scored: Iterable[Folder], checksums: dict[str, str]) -> None:
    """Refuse scored shards whose networks have been trained again since, and mark them all as unfinished."""
    stale = [part.url for part in scored if part.read_json("networks") != checksums]
    for url in stale:
        urls.remove(f"{url}/{MANIFEST}")
    if stale:
        raise DamagedFileError(f"{stale[0]}/networks.json", "its shard was scored by earlier networks")
