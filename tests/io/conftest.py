import pytest

from stores import SCHEMES, azurite, google, opened, store  # noqa: F401


@pytest.fixture(params=["path", *SCHEMES])
def root(request, tmp_path):
    """An empty folder on each kind of storage."""
    if request.param == "path":
        yield f"{tmp_path}/run [1]"
    else:
        with opened(request.param, request) as found:
            yield f"{found.url}/runs/run [1]"
