"""A real Slurm of one node, in a private network."""

import os
import socket
import subprocess
from contextlib import ExitStack

from cluster.actions import Started
from cluster.network import private_network
from cluster.servers import serving
from support import eventually, program

# Requeued jobs wait until their credential has expired. The GPUs do not exist.
_CONFIGURATION = """
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmUser=root
AuthInfo=socket={folder}/munge.sock,cred_expire=10
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
MailProg=/bin/true
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=sched_interval=1,batch_sched_delay=0
SlurmdParameters=config_overrides
GresTypes=gpu
NodeName={host} NodeAddr=127.0.0.1 CPUs=4 RealMemory=64000 Gres=gpu:2
PartitionName=cpu Nodes=ALL Default=YES State=UP
PartitionName=gpu Nodes=ALL State=DOWN
PartitionName=closed Nodes=ALL State=DOWN
"""


class Slurm(ExitStack):
    """Only its default partition starts jobs. Those of the partitions `gpu` and `closed` wait."""

    def start(self, folder):
        host = socket.gethostname().partition(".")[0]
        (folder / "slurm.conf").write_text(_CONFIGURATION.format(host=host, folder=folder))
        (folder / "gres.conf").write_text("Name=gpu File=/dev/null\nName=gpu File=/dev/zero\n")
        # Jobs get no cgroups, but slurmd loads a plugin for them, and that for version 2 needs systemd.
        (folder / "cgroup.conf").write_text("CgroupPlugin=cgroup/v1\n")
        (folder / "munge.key").write_bytes(os.urandom(64))
        network = self.enter_context(private_network())
        self.inside = [*network, "env", f"SLURM_CONF={folder}/slurm.conf"]
        munge = {"key-file": "key", "socket": "sock", "pid-file": "pid", "seed-file": "seed"}
        files = (f"--{flag}={folder}/munge.{ending}" for flag, ending in munge.items())
        self.enter_context(serving(folder, "munged", "--foreground", "--force", *files, inside=self.inside))
        eventually((folder / "munge.sock").exists, "munged")
        for name in ("slurmctld", "slurmd"):
            self.enter_context(serving(folder, name, "-D", inside=self.inside))
        eventually(lambda: "idle" in self.run("sinfo", "--noheader", "--format=%T"), "slurmd")
        self.callback(self.clear)
        return self

    def run(self, name, *arguments):
        command = [*self.inside, program(name), *arguments]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        if done.returncode:
            raise RuntimeError(done.stderr)
        return done.stdout

    def llr(self, *arguments, **variables):
        return Started(self.inside, *arguments, **variables)

    def jobs(self, fields, *options):
        lines = self.run("squeue", "--noheader", "--array", f"--format={'|'.join(fields.split())}", *options)
        return [line.split("|") for line in lines.splitlines()]

    def clear(self):
        if arrays := {array for (array,) in self.jobs("%F")}:
            self.run("scancel", *arrays)
        eventually(lambda: not self.jobs("%F"), "an empty queue")
