"""The ``llr`` command. Heavy modules are imported inside the commands, so that ``--help`` answers at once."""

import errno
import sys
from collections.abc import Callable
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from llrcore.errors import LlrError, TemporaryError
from llrjobs.cli import (
    cluster,
    compare,
    fetch,
    init,
    init_sdss,
    inspect,
    local,
    pack,
    render,
    report,
    schema,
    step,
)
from llrjobs.runners.workers import limit_numpy_threads
from llrjobs.telemetry import logs

PANELS = {
    "Get started": ("demo", "init", "inspect", "check"),
    "Get a verdict": ("fetch", "run", "evaluate"),
    "Use the results": ("report", "pack", "compare", "render", "prune"),
    "Work on a cluster": ("submit", "smoke", "discover", "step"),
    "Set up an editor": ("schema",),
}
"""The commands as the help lists them, in the order in which a newcomer needs them."""


class _InPanels(TyperGroup):
    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        panels = {name: title for title, names in PANELS.items() for name in names}
        commands: list[tuple[str, Any]] = list(self.commands.items())
        for name, command in commands:
            command.rich_help_panel = panels[name]
        self.commands = dict(sorted(commands, key=lambda named: list(panels).index(named[0])))


app = typer.Typer(
    cls=_InPanels,
    epilog="Exit codes: 0 means done, 2 that the input must be fixed, and 75 that a retry may work.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
)
init.app.add_typer(init_sdss.app)
app.add_typer(init.app, name="init")
app.add_typer(local.app)
app.add_typer(fetch.app)
app.add_typer(compare.app)
app.add_typer(inspect.app)
app.add_typer(pack.app)
app.add_typer(render.app)
app.add_typer(report.app)
app.add_typer(schema.app)
app.add_typer(cluster.app)
app.add_typer(step.app, name="step")


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"galaxy-llr {version('galaxy-llr')}")
        raise typer.Exit


@app.callback()
def _before_any_command(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version and exit."),
    ] = False,
) -> None:
    """Rank galaxy simulations by how well their small-scale structure matches real galaxies.

    To see what it does, run `llr demo --out out/demo`. For your own galaxies, start with `llr init`.
    """


def _log_error(error: LlrError) -> None:
    logs.log.error("%s", error, extra={"fields": {"exit_code": error.exit_code}})


def main(report_error: Callable[[LlrError], None] = _log_error) -> None:
    """Run the command. An expected error is reported, and gives the exit code."""
    limit_numpy_threads()
    logs.configure()
    try:
        _run_app()
    except LlrError as error:
        report_error(error)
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
