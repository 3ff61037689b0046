import re
import tomllib
from importlib.metadata import requires

from packaging.requirements import Requirement

from support import REPOSITORY

CUDNN = "nvidia-cudnn-cu12"


def test_the_pinned_cudnn_suits_tensorflow_and_keeps_the_v100():
    """9.10 is the last with kernels for compute capabilities below 7.5."""
    (pinned,) = re.findall(rf"^{CUDNN}==(.*)", (REPOSITORY / "constraints.txt").read_text(), re.MULTILINE)
    extras = tomllib.loads((REPOSITORY / "pyproject.toml").read_text())["project"]["optional-dependencies"]
    ours, tensorflows = (
        next(one.specifier for one in map(Requirement, lines) if one.name == CUDNN)
        for lines in (extras["cuda"], requires("tensorflow"))
    )
    assert pinned in ours & tensorflows
    assert "9.11" not in ours
