"""Benchmarks, each measured beside its baseline. Run ``python -m benchmarks [ROW ...]``.

A row is a module with ``run() -> list[Result]``. Each keyword of ``run`` is an option of the command.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class Row:
    """Where a row's code is. ``one_thread`` keeps NumPy to one thread, as it is in the pipeline's workers."""

    module: str
    default: bool = True
    one_thread: bool = True


ROWS = {
    "separation": Row("benchmarks.networks.separation", one_thread=False),
    "throughput": Row("benchmarks.networks.throughput", one_thread=False),
    "scoring": Row("benchmarks.networks.scoring", one_thread=False),
    "training": Row("benchmarks.networks.training", default=False),
    "observed": Row("benchmarks.networks.observed", default=False),
    "gpu": Row("benchmarks.networks.gpu", default=False, one_thread=False),
    "sizes": Row("benchmarks.networks.sizes", default=False, one_thread=False),
    "observe": Row("benchmarks.observe"),
    "twins": Row("benchmarks.twins"),
    "clipping": Row("benchmarks.clipping"),
    "fit": Row("benchmarks.fit"),
    "rendering": Row("benchmarks.rendering"),
    "compare": Row("benchmarks.compare"),
    "help": Row("benchmarks.startup"),
    "demo": Row("benchmarks.demo"),
    "snapshot": Row("benchmarks.snapshot"),
    "requests": Row("benchmarks.s3_requests"),
    "interfaces": Row("benchmarks.interfaces", default=False),
    "commands": Row("benchmarks.commands", default=False),
    "scale": Row("benchmarks.scale", default=False),
    "suites": Row("benchmarks.suites", default=False),
}
