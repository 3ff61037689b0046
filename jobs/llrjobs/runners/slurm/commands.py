"""Slurm's commands, and the script that every job runs."""

import os
import shlex
import subprocess
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from llrcore.errors import InputError, TemporaryError

REQUEUES = 5
EXIT_LINE = "llr exited with "

# USR1 warns of the time limit. TERM comes when Slurm itself cancels or preempts the job, and decides what
# follows. Either way the shell stays until llr has ended, so that training can save its checkpoint.
_SCRIPT = """\
#!/bin/bash
{defaults}
#SBATCH --nodes=1 --ntasks=1 --requeue --signal=B:USR1@180 --open-mode=append --kill-on-invalid-dep=yes
arguments=({arguments})
trap 'kill $child' USR1
trap 'ended=1; kill $child 2>/dev/null' TERM
{command} "${{arguments[SLURM_ARRAY_TASK_ID]}}" &
child=$!
wait $child  # a signal ends this wait early
wait $child
code=$?
echo "{exit_line}$code"
if ((code > 2 && !ended && SLURM_RESTART_COUNT < {requeues})); then
  scontrol requeue "${{SLURM_ARRAY_JOB_ID}}_$SLURM_ARRAY_TASK_ID"
fi
exit $code
"""


class Queued(NamedTuple):
    """One element of an array that waits or runs."""

    array: str
    name: str
    state: str
    reason: str


def sbatch(command: Sequence[str], arguments: Sequence[str], *, defaults: str, options: Sequence[str]) -> str:
    """Submit an array with an element for each last argument of a command, and return its ID.

    The user's ``SBATCH_*`` variables and ``options`` both override the ``defaults``.
    """
    script = _SCRIPT.format(
        defaults=f"#SBATCH {defaults}",
        arguments=shlex.join(arguments),
        command=shlex.join(command),
        exit_line=EXIT_LINE,
        requeues=REQUEUES,
    )
    array = f"--array=0-{len(arguments) - 1}"
    return _run("sbatch", *options, "--parsable", array, script=script).split()[-1].partition(";")[0]


def squeue(names: Iterable[str]) -> list[Queued]:
    """Return the unfinished jobs of some names, whoever owns them."""
    lines = _run(
        "squeue", "--all", "--array", "--noheader", "--format=%F|%j|%T|%r", f"--name={','.join(names)}"
    )
    return [Queued(*line.split("|", 3)) for line in lines.splitlines()]


def scancel(arrays: Iterable[str]) -> None:
    _run("scancel", *arrays)


def _run(*command: str, script: str = "") -> str:
    # A user's defaults for squeue could hide jobs.
    variables = {name: value for name, value in os.environ.items() if not name.startswith("SQUEUE_")}
    try:
        done = subprocess.run(
            command, input=script, env=variables, capture_output=True, text=True, check=False
        )
    except FileNotFoundError:
        raise InputError(f"{command[0]} is not on PATH. Submit from a login node of the cluster.") from None
    if done.returncode:
        outage = any(words in done.stderr for words in ("Unable to contact", "timed out", "temporarily"))
        raise (TemporaryError if outage else InputError)(done.stderr.strip())
    return done.stdout
