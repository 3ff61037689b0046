"""Steps killed at random moments, again and again in the same run."""

import signal
from concurrent.futures import Future

import pytest

from faults.runs import written_by
from faults.scope import STEPS_TRIED, THOROUGH, counts
from llrjobs.pipeline.graph import SELECT

KILLED = STEPS_TRIED if THOROUGH else ["calibrate"]
KILLS = {"train": 8, "report": 4}
KILLS_OF_OTHERS = 11 if THOROUGH else 3
ON_DISK = [step for step in STEPS_TRIED if step not in (SELECT, "train", "report")]


def killed(run, step, rng):
    """Start a step and signal it. Return the signal's name, or None if the step ended first."""
    cost, number = run.baseline.costs[step], rng.choice([signal.SIGKILL, signal.SIGTERM])
    moment = rng.choice(["time", "request", "inside a write", "after a write"])
    at_request, at_write = rng.randrange(cost.requests), rng.randrange(cost.writes)

    started = Future()

    def send():
        started.result().send(number)

    def hook(request):
        if moment == "request" and request.number == at_request:
            send()
        elif moment == "inside a write" and request.write_number == at_write:
            request.forward(midway=send)
        elif moment == "after a write" and request.write_number == at_write:
            request.forward()
            send()

    run.relay.watch(hook)
    started.set_result(command := run.start(step))
    if moment == "time" and not command.ends_within(rng.uniform(0, cost.seconds)):
        command.send(number)
    # Training takes SIGTERM as a request to save its checkpoint.
    if command.wait(0, -number, *[75] * (step == "train" and number == signal.SIGTERM)) == 0:
        return None
    counts["moments of the kills", moment] += 1
    return number.name


def test_steps_that_are_killed_again_and_again_end_with_the_same_results(run, rng):
    run.skip_to(KILLED[0])
    for step in KILLED:
        left = KILLS.get(step, KILLS_OF_OTHERS)
        run.undo(step)
        while left:
            if name := killed(run, step, rng):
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
