"""What tests need from outside the repository."""

import os
from pathlib import Path

import pytest


def require(condition, reason):
    """Skip when something a test needs is absent; in CI, where all of it must be there, fail."""
    if not condition:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(reason)


def real_data():
    """Return the folder of real survey and simulation files."""
    folder = Path(os.environ.get("LLR_SHARED", Path(__file__).parents[2] / "shared")).resolve() / "data"
    require(folder.is_dir(), "the real sample files are absent: set LLR_SHARED")
    return folder
