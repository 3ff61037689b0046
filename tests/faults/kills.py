"""Killing a command at a random moment."""

import signal
from concurrent.futures import Future

from faults.scope import counts


def killed(relay, start, cost, rng, *, stops_itself=False):
    """Start a command and signal it. Return the signal's name, or None if the command ended first.

    One that ``stops_itself`` may answer SIGTERM with the exit code for a retry.
    """
    number = rng.choice([signal.SIGKILL, signal.SIGTERM])
    moment = rng.choice(["time", "request", *["inside a write", "after a write"] * (cost.writes > 0)])
    at_request, at_write = rng.randrange(cost.requests), rng.randrange(cost.writes or 1)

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

    relay.watch(hook)
    started.set_result(command := start())
    if moment == "time" and not command.ends_within(rng.uniform(0, cost.seconds)):
        command.send(number)
    if command.wait(0, -number, *[75] * (stops_itself and number == signal.SIGTERM)) == 0:
        return None
    counts["moments of the kills", moment] += 1
    return number.name
