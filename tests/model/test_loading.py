"""Loading TensorFlow where it does not fit."""

import subprocess
import sys

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it needs Linux's limit on address space")

PROGRAM = """
import resource, sys
from pathlib import Path

import llrjobs.pipeline.execute
from llrcore.errors import TemporaryError
from llrjobs.pipeline.tensorflow_setup import load_tensorflow

used = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + int(sys.argv[1]) * 2**20,) * 2)
try:
    load_tensorflow(whole_node=False)
except TemporaryError as error:
    sys.exit(str(error))
"""


@pytest.mark.parametrize("spare_mb", [50, 1000])
def test_too_little_memory_is_a_temporary_failure_with_a_remedy(spare_mb):
    done = subprocess.run(
        [sys.executable, "-c", PROGRAM, str(spare_mb)], capture_output=True, text=True, check=False
    )
    assert done.stderr.startswith("Out of memory while loading TensorFlow. Run again with more"), done.stderr
