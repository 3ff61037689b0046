"""Running a study from Python. The command itself does the work, in a process of its own."""

import json
import os
import pickle
import signal
import subprocess
import sys
import tempfile
from collections import deque
from collections.abc import Iterable, Mapping
from contextlib import suppress
from os import PathLike, fspath
from pathlib import Path
from typing import Any

import yaml

from llrcore.errors import InputError, LlrError, TemporaryError
from llrcore.io import urls
from llrjobs.api.reference import Reference
from llrjobs.api.runs import Run, load
from llrjobs.study.settings import Study
from llrjobs.study.wrong_keys import validated

_COMMAND = (sys.executable, "-P", "-c", "from llrjobs.cli.for_api import main; main()")
_LINES_QUOTED = 30


def run(
    study: str | PathLike[str] | Mapping[str, Any],
    out: str | PathLike[str],
    *,
    workers: int | None = None,
    data_root: str | PathLike[str] | None = None,
    replace_reference: bool = False,
    check: bool = True,
    progress: bool = True,
) -> Run:
    """Run a whole study on this machine, as ``llr run`` does. Calling it again resumes.

    The work is done in other processes. Ctrl-C ends them, after any training has saved its checkpoint.

    Parameters
    ----------
    study
        The path or URL of a study file, or a dictionary with the same keys.
    out
        The folder or bucket prefix for the results.
    workers
        The number of processes. By default one for each core, up to 8.
    data_root
        Where the study's relative paths start. By default the folder of its file or, for a dictionary, the
        current folder.
    replace_reference
        Whether to replace a different reference under ``out``.
    check
        Whether to refuse a study in which ``llr check`` finds an error. If false, that is only a warning.
    progress
        Whether to print the command's progress and warnings to standard error.

    Returns
    -------
    Run
        The finished run.

    Raises
    ------
    InputError
        If the study or its files cannot be used.
    TemporaryError
        If storage or a worker failed, or another command is using ``out``.
    """
    options = ["--replace-reference"] * replace_reference
    return _finish("run", study, out, options, workers, data_root, check, progress)


def evaluate(
    study: str | PathLike[str] | Mapping[str, Any],
    reference: str | PathLike[str] | Reference,
    out: str | PathLike[str],
    *,
    workers: int | None = None,
    data_root: str | PathLike[str] | None = None,
    check: bool = True,
    progress: bool = True,
) -> Run:
    """Score a study's simulations against a saved reference, as ``llr evaluate`` does. Nothing is trained.

    The work is done in other processes, which Ctrl-C ends. Calling it again resumes.

    Parameters
    ----------
    study
        The path or URL of a study file, or a dictionary with the same keys. It needs only ``simulations``.
    reference
        A `Reference`, or its location.
    out
        The folder or bucket prefix for the results.
    workers
        The number of processes. By default one for each core, up to 8.
    data_root
        Where the study's relative paths start. By default the folder of its file or, for a dictionary, the
        current folder.
    check
        Whether to refuse a study in which ``llr check`` finds an error. If false, that is only a warning.
    progress
        Whether to print the command's progress and warnings to standard error.

    Returns
    -------
    Run
        The finished evaluation.

    Raises
    ------
    InputError
        If the study, its files or the reference cannot be used.
    TemporaryError
        If storage or a worker failed, or another command is using ``out``.
    """
    options = [f"--reference={reference._address if isinstance(reference, Reference) else fspath(reference)}"]
    return _finish("evaluate", study, out, options, workers, data_root, check, progress)


def _finish(
    command: str,
    study: str | PathLike[str] | Mapping[str, Any],
    out: str | PathLike[str],
    options: list[str],
    workers: int | None,
    data_root: str | PathLike[str] | None,
    check: bool,
    progress: bool,
) -> Run:
    if workers is not None and not (str(workers).isdecimal() and int(workers) > 0):
        raise InputError(f"`workers` is {workers!r}; it should be a whole number, 1 or more.")
    with tempfile.TemporaryDirectory(prefix="llr-") as folder:
        if isinstance(study, Mapping):
            text, study, data_root = _as_yaml(study), Path(folder, "study.yaml"), data_root or "."
            study.write_text(text, encoding="utf-8")
        places = {"out": out} | ({"data-root": data_root} if data_root else {})
        options = [*options, *(f"--{name}={urls.resolve(fspath(one))}" for name, one in places.items())]
        options += [f"--workers={workers}"] * bool(workers) + ["--no-check"] * (not check)
        _call([command, urls.resolve(fspath(study)), *options], Path(folder, "error"), progress)
    return load(out)


def _as_yaml(study: Mapping[str, Any]) -> str:
    """Check it here, so that no message names the temporary file."""
    values = {key: value for key, value in _plain(study).items() if value is not None}
    validated(Study, values, "The study")
    return yaml.safe_dump(values, sort_keys=False)


def _plain(value: Any) -> Any:
    """Return what YAML can hold: paths as text, and tuples and NumPy's values as Python's own."""
    if isinstance(value, Mapping):
        return {_plain(key): _plain(one) for key, one in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(one) for one in value]
    if isinstance(value, PathLike):
        return fspath(value)
    if hasattr(value, "unit"):
        raise InputError(f"The study holds {value}. Give a plain number, in the unit that its key names.")
    return value.tolist() if hasattr(value, "tolist") else value


def _call(arguments: list[str], error_file: Path, progress: bool) -> None:
    """Run the command to its end, and raise its error. When this returns or raises, no worker is left."""
    last = deque[str](maxlen=_LINES_QUOTED)

    def relay(lines: Iterable[str]) -> None:
        """The workers share this pipe, so it ends when they all have."""
        for line in lines:
            last.append(line)
            if progress:
                print(line, end="", file=sys.stderr, flush=True)

    variables = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path)), "PYTHONIOENCODING": "utf-8"}
    variables.pop("FORCE_COLOR", None)  # Jupyter sets it, and a pipe would be taken for a terminal
    with subprocess.Popen(
        _COMMAND,
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        env=variables,
        encoding="utf-8",
        errors="replace",
        start_new_session=True,  # Ctrl-C would otherwise reach it twice, and cut a checkpoint short
    ) as child:
        orders: Any = child.stdin
        try:
            print(json.dumps([str(error_file), *arguments]), file=orders, flush=True)
            relay(child.stderr or ())
            child.wait()
        except BaseException:
            try:
                orders.close()
                relay(child.stderr or ())
            finally:  # a second Ctrl-C does not wait
                with suppress(ProcessLookupError, PermissionError):
                    os.killpg(child.pid, signal.SIGKILL)
                child.wait()
            raise
    if error_file.exists():
        raise pickle.loads(error_file.read_bytes())
    if child.returncode < 0:
        raise TemporaryError("The run was killed, perhaps for lack of memory. Run it again to continue.")
    if child.returncode:
        raise LlrError(f"The run failed:\n{''.join(last)}")
