"""The command in a process that the API has started, so that its workers never import the user's script.

Its arguments are a line of JSON on standard input, where no other user can read a signed URL. It stops when
that pipe closes, whether the caller was interrupted or killed. An error is left in a file for the caller.
"""

import json
import os
import pickle
import signal
import sys
import threading
from functools import partial
from pathlib import Path

from llrcore.errors import LlrError
from llrjobs import cli
from llrjobs.telemetry import logs


def main() -> None:
    error_file, *sys.argv[1:] = json.loads(sys.stdin.readline())
    threading.Thread(target=_stop_with_caller, daemon=True).start()
    cli.main(partial(_leave_error, Path(error_file)))


def _leave_error(file: Path, error: LlrError) -> None:
    safe = type(error)(*(logs.without_secrets(str(part)) for part in error.args))
    file.write_bytes(pickle.dumps(safe))


def _stop_with_caller() -> None:
    os.read(0, 1)  # not through sys.stdin, whose lock Python needs in order to exit
    os.kill(os.getpid(), signal.SIGTERM)
