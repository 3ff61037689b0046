import pytest

from llrjobs.fetch import archive
from web_archive import serving


@pytest.fixture(autouse=True)
def _short_pauses(monkeypatch):
    monkeypatch.setattr(archive, "_FIRST_PAUSE_SECONDS", 0.001)


@pytest.fixture
def server():
    with serving() as running:
        yield running
