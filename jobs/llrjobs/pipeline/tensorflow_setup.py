"""Loading TensorFlow for the steps that run networks."""

import os
import re
from functools import cache
from importlib import import_module

from llrcore.errors import LlrError, TemporaryError

_NO_MEMORY = re.compile(
    r"failed to map segment|cannot map zero-fill|cannot allocate|bad_alloc", re.IGNORECASE
)
"""How the dynamic loader and C++ say it."""


@cache
def load_tensorflow(*, whole_node: bool) -> None:
    """Import TensorFlow with every core and GPU, or else with one thread and no GPU.

    One thread keeps sums in one order, so the number of workers cannot change what a small network learns.
    """
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")  # not the default on AMD, where it also pays
    if not whole_node:
        os.environ.update(TF_NUM_INTRAOP_THREADS="1", TF_NUM_INTEROP_THREADS="1", CUDA_VISIBLE_DEVICES="-1")
    # Its start-up notices ignore the log level, and would break up the progress bars.
    stderr = os.dup(2)
    with open(os.devnull, "w") as silence:
        os.dup2(silence.fileno(), 2)
        try:
            import_module("tensorflow")
            import_module("keras")
        except (ImportError, OSError) as error:
            if not _NO_MEMORY.search(str(error)):
                raise
            raise TemporaryError(
                "Out of memory while loading TensorFlow. Run again with more memory or fewer --workers, and "
                "lift any limit on address space (`ulimit -v`)."
            ) from None
        finally:
            os.dup2(stderr, 2)
            os.close(stderr)


def check_promised_gpus() -> None:
    """Stop a job that holds ``LLR_GPUS`` cards but would spend days on its CPU."""
    import tensorflow as tf

    promised, found = int(os.environ.get("LLR_GPUS") or 0), len(tf.config.list_physical_devices("GPU"))
    if found < promised:
        raise LlrError(
            f"This job was promised {promised} GPU(s), but TensorFlow finds {found}. It needs the cuda image "
            "or extra, a driver for CUDA 12 and a Pascal card or newer. To use CPUs, set the chart's "
            "gpu.count or Slurm's --gpus to 0."
        )
