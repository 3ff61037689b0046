import pytest

from llrcore.reference import SavedReference
from packing.references import FOLDERS


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    """The user's cache of references, which starts empty."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return tmp_path / "cache/galaxy-llr/references"


@pytest.fixture(scope="session")
def packed(tmp_path_factory):
    """The stored references as packed files, by format. Tests must not change them."""
    files = {version: tmp_path_factory.mktemp("packed") / "toy.zip" for version in FOLDERS}
    for version, file in files.items():
        SavedReference.at(str(FOLDERS[version])).pack(str(file))
    return files
