"""Steps killed at random moments, again and again in the same run."""

import signal
from functools import partial

import pytest

from faults.kills import killed
from faults.runs import written_by
from faults.scope import STEPS_TRIED, THOROUGH, counts
from llrjobs.pipeline.graph import SELECT

KILLED = STEPS_TRIED if THOROUGH else ["calibrate"]
KILLS = {"train": 5, "score": 5, "report": 3}
KILLS_OF_OTHERS = 8 if THOROUGH else 3
ON_DISK = [step for step in STEPS_TRIED if step not in (SELECT, "train", "report")]


def test_steps_that_are_killed_again_and_again_end_with_the_same_results(run, rng):
    run.skip_to(KILLED[0])
    for step in KILLED:
        left = KILLS.get(step, KILLS_OF_OTHERS)
        run.undo(step)
        while left:
            # Training takes SIGTERM as a request to save its checkpoint.
            start, cost = partial(run.start, step), run.baseline.costs[step]
            if name := killed(run.relay, start, cost, rng, stops_itself=step == "train"):
                counts["kills of a live step", f"{step} {name}"] += 1
                run.assert_nothing_partial(step)
                left -= 1
            else:
                run.recover(step)
                run.undo(step)
        run.recover(step)


@pytest.mark.parametrize("step", ON_DISK if THOROUGH else ["calibrate"])
def test_a_kill_inside_a_write_to_disk_leaves_nothing_that_counts_as_whole(new_run, tmp_path, rng, step):
    run = new_run(tmp_path)
    run.skip_to(step)
    largest = max(len(content) for name, content in run.baseline.files.items() if written_by(step, name))
    run.start(step, largest_file=rng.randrange(largest // 2, largest)).wait(-signal.SIGXFSZ)
    counts["kills of a live step", f"{step} SIGXFSZ"] += 1
    counts["moments of the kills", "inside a write to disk"] += 1
    assert list(tmp_path.rglob(".*.partial"))
    run.recover(step)
