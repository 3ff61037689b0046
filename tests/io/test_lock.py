"""Two commands and one folder. A thread stands for a command, unless it has to be killed."""

import contextvars
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from llrcore.io import lock, urls
from llrcore.io.lock import BusyError, holding
from llrcore.io.outputs import OutputWriter

HOLD = """
import sys, time
from llrcore.io.lock import holding
with holding(sys.argv[1]):
    print(flush=True)
    time.sleep(600)
"""


def as_another_command(out, share=""):
    def hold():
        with holding(out, share):
            pass

    contextvars.Context().run(hold)


def claims(out):
    return urls.find(urls.resolve_pattern("work/lock-*", out))


@pytest.fixture
def other_machines(monkeypatch):
    """Leave only the renewals to show who is alive, and hasten those."""
    monkeypatch.setattr(lock, "_is_running", lambda claim, holder: None)
    monkeypatch.setattr(lock, "RENEWAL_SECONDS", 0.2)


def test_a_second_command_is_refused_until_the_first_ends(root):
    with holding(root), holding(root):
        with pytest.raises(BusyError, match=r"in use by another command \(process \d+ on"):
            as_another_command(root)
        assert len(claims(root)) == 1
        as_another_command(f"{root}2")
    as_another_command(root)
    assert not claims(root)


def test_a_command_on_another_machine_is_refused(root, other_machines):
    with holding(root), pytest.raises(BusyError):
        as_another_command(root)


def test_a_killed_command_holds_nothing_up(tmp_path, monkeypatch):
    with subprocess.Popen([sys.executable, "-c", HOLD, tmp_path], stdout=subprocess.PIPE) as first:
        try:
            first.stdout.readline()
            with pytest.raises(BusyError, match=f"process {first.pid} "):
                as_another_command(str(tmp_path))
        finally:
            first.kill()
    assert claims(str(tmp_path))
    monkeypatch.setattr(time, "sleep", lambda seconds: pytest.fail("it waited"))
    as_another_command(str(tmp_path))
    assert not claims(str(tmp_path))


def test_a_silent_command_loses_its_hold_and_then_publishes_nothing(root, other_machines, monkeypatch):
    monkeypatch.setattr(lock, "EXPIRY_SECONDS", 1.5)
    with monkeypatch.context() as asleep:
        asleep.setattr(lock._Claim, "_keep_renewing", lambda claim: None)
        with holding(root):
            asleep.undo()
            as_another_command(root)
            with pytest.raises(BusyError, match="lost its hold"):
                OutputWriter(f"{root}/tables", "key", out=root).finish()
    assert not urls.find(urls.resolve_pattern("**", root))


def test_copies_of_one_step_share_a_folder_with_no_other(tmp_path):
    with holding(out := str(tmp_path), share="a"):
        as_another_command(out, share="a")
        for share in ("b", ""):
            with pytest.raises(BusyError):
                as_another_command(out, share)


def test_of_commands_that_start_together_exactly_one_goes_on(root, monkeypatch):
    monkeypatch.setattr(lock, "RENEWAL_SECONDS", 0.5)
    together, refused = threading.Barrier(4), threading.Semaphore(0)

    def command(_):
        together.wait()
        with suppress(BusyError), holding(root):
            return all(refused.acquire(timeout=30) for _ in range(3))
        refused.release()
        return "refused"

    with ThreadPoolExecutor(4) as pool:
        assert sorted(pool.map(command, range(4)), key=str) == [True, *["refused"] * 3]


def test_a_command_that_writes_nothing_leaves_no_folder(tmp_path):
    as_another_command(f"{tmp_path}/new/out")
    assert not list(tmp_path.iterdir())


def test_a_claim_that_is_named_first_but_stored_later_gives_way(tmp_path, monkeypatch):
    monkeypatch.setattr(lock, "RENEWAL_SECONDS", 0.1)

    def late():
        with holding(str(tmp_path)):
            pass

    with ThreadPoolExecutor(1) as pool, holding(str(tmp_path)):
        monkeypatch.setattr(lock.time, "time_ns", lambda: 10**18)
        with pytest.raises(BusyError):
            pool.submit(late).result(timeout=10)
