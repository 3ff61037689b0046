"""Stored files that are changed, cut short or deleted."""

from itertools import cycle

import pytest

from faults.damage import KINDS, damage
from faults.scope import STEPS_TRIED, THOROUGH
from llrjobs.pipeline.graph import SELECT

FILES = [
    # The step that writes it, its name, and a step that reads it.
    ("sky", "test.npy", "prepare-simulations"),
    ("calibrate", "manifest.json", "prepare-simulations"),
    ("prepare-observed", "galaxies.parquet", "calibrate"),
    (SELECT, "plan.json", "sky"),
    ("prepare-simulations", "scored.tfrecord", "score"),
    ("train", "network.npz", "score"),
    ("score", "scores.parquet", "reference"),
    ("reference", "network.npz", "compare"),
    ("reference", "test.npy", "compare"),
    ("reference", "manifest.json", "compare"),
    ("compare", "scores.csv", None),
    ("compare", "manifest.json", None),
]
CASES = [(*file, kind) for file in FILES[:3] for kind in KINDS]
CASES += [(*file, kind) for file, kind in zip(FILES[3:], cycle(KINDS))]
QUICK = [(*FILES[0], "flipped")]


def submit(run, steps):
    """Plan, and run some steps until one fails. Return whether none did, and all that they said."""
    said = run.finish(SELECT)
    for step in steps:
        if step != SELECT and run.plan.tasks[step]:
            code = (command := run.start(step)).wait(0, 2)
            said += command.output
            if code:
                return False, said
    return True, said


@pytest.mark.parametrize(("writer", "name", "reader", "kind"), CASES if THOROUGH else QUICK)
def test_a_damaged_file_is_named_and_rebuilt(run, rng, writer, name, reader, kind):
    run.skip_to(writer)
    if writer in (SELECT, "reference", "compare"):
        run.finish(writer)
    else:
        for step in STEPS_TRIED[STEPS_TRIED.index(writer) : STEPS_TRIED.index(reader)]:
            run.restore(step)
    if writer == "score":  # of the held-out galaxies, since a reference reads no simulation's
        name = f"{run.plan.tasks[writer][0].key}/{name}"
    url, steps = damage(run, writer, name, kind, rng), [step for step in (writer, reader) if step]

    finished, said = submit(run, steps)
    if (name, kind) != ("manifest.json", "deleted"):  # which is how any unfinished task looks
        assert f"{url} is damaged" in said
    assert finished or submit(run, steps)[0]
    for step in steps:
        run.assert_undisturbed(step)
