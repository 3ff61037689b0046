"""The ``llr`` command in a process of its own, forked from a server that has done the imports."""

import multiprocessing
import os
import resource
import signal
import sys
import uuid
from contextlib import suppress

import fsspec

from llrjobs.cli import main

FORKS = multiprocessing.get_context("forkserver")


class Llr:
    """A running command. With ``largest_file``, the kernel kills it inside a write past that size."""

    def __init__(self, arguments, variables, logs, largest_file=None):
        self._log = logs / uuid.uuid4().hex
        self._process = FORKS.Process(target=_run, args=(arguments, variables, self._log, largest_file))
        self._process.start()

    def send(self, number):
        with suppress(ProcessLookupError):
            os.kill(self._process.pid, number)

    def ends_within(self, seconds):
        self._process.join(seconds)
        return self._process.exitcode is not None

    def wait(self, *codes):
        """Return its exit code, which must be among ``codes``. It must have shown no traceback."""
        if not self.ends_within(1200):
            self._process.kill()
        assert self._process.exitcode in codes, self.output
        assert "Traceback" not in self.output, self.output
        return self._process.exitcode

    @property
    def output(self):
        return self._log.read_text() if self._log.exists() else ""


def _run(arguments, variables, log, largest_file):
    os.environ.update(variables)
    fsspec.config.set_conf_env(fsspec.config.conf)  # it was imported before they were set
    with log.open("w") as file:
        for stream in (1, 2):
            os.dup2(file.fileno(), stream)
    if largest_file:
        signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_FSIZE, (largest_file, largest_file))
    sys.argv = ["llr", *map(str, arguments)]
    main()
