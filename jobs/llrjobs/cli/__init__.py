"""The ``llr`` command. Heavy modules are imported inside the commands, so that ``--help`` answers at once."""

import errno
import sys

import typer

from llrcore.errors import LlrError, TemporaryError
from llrjobs.cli import cluster, compare, fetch, inspect, local, render, report, schema, step
from llrjobs.runners.workers import limit_numpy_threads
from llrjobs.telemetry import logs

app = typer.Typer(
    help="Rank galaxy simulations by how well their small-scale structure matches real galaxies.",
    epilog="Exit codes: 0 done; 2 bad input, which a retry cannot mend; 75 temporary.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.add_typer(local.app)
app.add_typer(fetch.app)
app.add_typer(compare.app)
app.add_typer(inspect.app)
app.add_typer(render.app)
app.add_typer(report.app)
app.add_typer(schema.app)
app.add_typer(cluster.app)
app.add_typer(step.app, name="step")


def main() -> None:
    """Run the command, and turn an expected error into its message and exit code."""
    limit_numpy_threads()
    logs.configure()
    try:
        _run_app()
    except LlrError as error:
        logs.log.error("%s", error, extra={"fields": {"exit_code": error.exit_code}})
        sys.exit(error.exit_code)
    except Exception as error:  # noqa: BLE001 - the log hides credentials; Python's own traceback would not
        logs.log.exception("Unexpected %r", error)
        sys.exit(LlrError.exit_code)


def _run_app() -> None:
    try:
        app()
    except MemoryError as error:
        raise TemporaryError("Out of memory. Run again with more, or with fewer --workers.") from error
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):  # as in a library's cache
            raise TemporaryError(f"A disk is full: {error}") from error
        raise
