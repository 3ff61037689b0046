"""A private network, for servers that listen on every interface."""

import os
import subprocess
from contextlib import contextmanager

from support import program, require

# Slurm resolves names only where some interface besides loopback has an address.
_SETUP = """
ip link set lo up
ip link add inside type bridge
ip address add 10.89.0.1/24 dev inside
ip link set inside up
echo ready
exec cat
"""


@contextmanager
def private_network():
    """Give the words that run a command in a new network namespace, which has no way in or out."""
    require(os.geteuid() == 0, "a private network needs root")
    program("ip")
    command = [program("unshare"), "--net", "sh", "-ec", _SETUP]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as holder:
        require(holder.stdout.readline() == "ready\n", "this machine cannot make a network namespace")
        yield [program("nsenter"), f"--net=/proc/{holder.pid}/ns/net"]
