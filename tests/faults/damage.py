"""Damaging a stored file."""

from fnmatch import fnmatch

import numpy as np

from faults.runs import written_by
from faults.scope import counts

KINDS = ("flipped", "truncated", "deleted")


def damage(run, step, name, kind, rng):
    """Damage one of a step's files. Flipped bits lie closer together than a patch or a map is long."""
    matching = (found for found in run.names() if written_by(step, found) and fnmatch(found, f"*/{name}"))
    name = rng.choice([found for found in matching if run.read(found)])  # an empty one cannot be changed
    content = np.frombuffer(run.read(name), "u1").copy()
    content[rng.randrange(100, 200) :: 4099] ^= 1 << rng.randrange(8)
    if kind == "deleted":
        run.remove(name)
    else:
        run.write(name, content.tobytes() if kind == "flipped" else run.read(name)[: rng.randrange(100)])
    counts["files damaged", kind] += 1
    return f"{run.out}/{name}"
