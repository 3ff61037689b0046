"""Storage that fails, or is written by two copies of one step."""

import threading

import pytest

from faults.scope import STEPS_TRIED, THOROUGH, counts
from llrjobs.pipeline.graph import SELECT

STEPS = STEPS_TRIED if THOROUGH else ["calibrate"]
TRIES = {"train": 1, "report": 1} if THOROUGH else {"calibrate": 1}


def refusing(number):
    return lambda request: request.number == number and request.refuse()


@pytest.mark.parametrize("step", STEPS)
def test_a_503_or_a_dead_server_asks_for_a_retry_which_succeeds(run, rng, minio_server, step):
    run.skip_to(step)
    cost = run.baseline.costs[step]
    for _ in range(TRIES.get(step, 2)):
        run.relay.watch(refusing(rng.randrange(cost.requests)))
        code = run.start(step).wait(75, 0)
        counts["faults", "a 503 that stopped a step"] += code == 75
        run.assert_nothing_partial(step)
        if code == 0:
            run.recover(step)
        run.undo(step)

    # A folder that users see is written after its journal, which may be up to date.
    chosen = rng.randrange(max(cost.writes - 1, 1))
    run.relay.watch(
        lambda request: request.write_number == chosen and request.forward(midway=minio_server.kill)
    )
    try:
        (command := run.start(step)).wait(75)
    finally:
        minio_server.kill()
        minio_server.start()
    assert "Storage failed at s3://" in command.output
    counts["faults", "MinIO killed in the middle of a write"] += 1
    run.recover(step)


def test_a_listing_that_fails_never_gives_a_smaller_study(run):
    listings = []
    run.relay.watch(lambda request: "list-type" in request.path and listings.append(request.path))
    run.start(SELECT).wait(0)
    of_images = sorted({path for path in listings if "cutouts" in path or "structure" in path})
    assert len(of_images) >= 4
    for failing in of_images[:: 1 if THOROUGH else 3]:
        run.relay.watch(lambda request, failing=failing: request.path == failing and request.refuse())
        run.start(SELECT).wait(75)
        counts["faults", "a 503 for a listing"] += 1


def test_an_image_whose_download_is_cut_short_is_not_rejected(run):
    run.skip_to(step := "prepare-simulations")
    run.relay.watch(
        lambda request: request.path.endswith("galaxy-3.fits") and request.forward(cut_reply=True)
    )
    run.start(step).wait(75)
    counts["faults", "a download cut short"] += 1
    run.recover(step)


def test_the_clients_own_retries_outlast_occasional_503s(run):
    def hook(request):
        if request.number % 10 == 1:
            request.refuse()
            counts["faults", "a 503 that the client outlasted"] += 1

    run.skip_to("calibrate")
    run.relay.watch(hook)
    run.start("calibrate", variables={"AWS_MAX_ATTEMPTS": "5"}).wait(0)
    run.assert_undisturbed("calibrate")


def test_wrong_credentials_and_a_missing_bucket_ask_for_no_retry(run, new_run):
    run.relay.watch()
    run.start(SELECT, variables={"AWS_SECRET_ACCESS_KEY": "wrong"}).wait(2)
    new_run("s3://no-such-bucket/out").start(SELECT).wait(2)
    counts["faults", "a refusal that no retry mends"] += 2


@pytest.mark.parametrize("step", STEPS)
def test_two_copies_of_a_step_both_succeed(run, step):
    run.skip_to(step)
    together, met = threading.Barrier(2), threading.Event()

    def hook(request):
        """Hold the first copy's first write until the other writes too."""
        if request.write_number in (0, 1):
            together.wait(600)
            met.set()

    run.relay.watch(hook)
    for copy in [run.start(step), run.start(step)]:
        copy.wait(0)
    assert met.is_set()
    counts["faults", "two copies of a step at once"] += 1
    if step == SELECT:
        run.finish(step)
    run.assert_undisturbed(step)
