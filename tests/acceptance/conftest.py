import pytest

from support import llr


@pytest.fixture(scope="session")
def demo(tmp_path_factory):
    out = tmp_path_factory.mktemp("demo")
    llr("demo", "--out", out)
    return out
