"""The commands that work on this machine."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any

import typer

from llrcore.errors import StoppedError
from llrjobs.cli import options
from llrjobs.cli.options import console
from llrjobs.runners.workers import Crew, hired, importing, load_runner

if TYPE_CHECKING:
    from llrjobs.pipeline.plan import Plan

app = typer.Typer()


@contextmanager
def _resumable() -> Iterator[None]:
    """Take SIGTERM for Ctrl-C, and end with the exit code that asks for a retry."""
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    except KeyboardInterrupt:
        raise StoppedError("Stopped. Run the same command again to continue.") from None
    finally:
        signal.signal(signal.SIGTERM, previous)


@app.command("check")
def check_study(
    study: options.StudyFile,
    data_root: options.DataRoot = None,
    reference: Annotated[
        str | None,
        typer.Option(
            metavar="URL", help=f"Check only the simulations, against this reference. {options.REFERENCE_IS}"
        ),
    ] = None,
    workers: options.Workers = options.WORKERS,
) -> None:
    """Check a study's files before a run.

    It reads a sample of each dataset, and prints the magnitudes, sizes and any problems. It writes nothing.
    """
    with importing():
        from llrcore.findings import require_none_blocking
        from llrcore.io.versions import unhashed
        from llrjobs.cli.check import lines
        from llrjobs.pipeline.check.examination import Examination
        from llrjobs.study.settings import load_study

    examination = Examination(load_study(study, data_root=data_root), reference)
    if examination.reference:
        examination.reference.folder.check_contents()
    with unhashed():
        inputs, findings = examination.look()
        console().print("\n".join(lines(examination, inputs, findings, workers)).strip())
    require_none_blocking(findings)


@app.command()
def run(
    study: options.StudyFile,
    out: options.Out,
    workers: options.Workers = options.WORKERS,
    data_root: options.DataRoot = None,
    replace_reference: options.Replace = False,
    check: options.Check = True,
) -> None:
    """Train a reference on a survey, and score any simulations.

    It runs the whole study on this machine. If it is stopped, the same command continues it.
    """
    _run(study, workers, out=out, data_root=data_root, replace_reference=replace_reference, check=check)


@app.command()
def evaluate(
    study: options.StudyFile,
    reference: options.Reference,
    out: options.Out,
    workers: options.Workers = options.WORKERS,
    data_root: options.DataRoot = None,
    check: options.Check = True,
) -> None:
    """Score simulations against a saved reference.

    It trains nothing, and needs no GPU. If it is stopped, the same command continues it.
    """
    _run(study, workers, out=out, reference=reference, data_root=data_root, check=check)


@app.command()
@_resumable()
def demo(
    out: options.Out,
    workers: options.Workers = options.WORKERS,
    seed: options.ToySeed = 0,
    observed: options.ToyObserved = options.TOY_OBSERVED,
    simulated: options.ToySimulated = options.TOY_SIMULATED,
    steps: Annotated[
        int | None, typer.Option(min=1, help="The number of training steps.", show_default="the recipe's")
    ] = None,
    replace_reference: options.Replace = False,
) -> None:
    """Try the whole method on synthetic galaxies.

    It makes a toy survey and six simulations whose faults are known, and then trains, scores and writes a
    report. It downloads nothing, and says nothing about real galaxies.
    """
    from llrcore.io import urls
    from llrcore.io.lock import holding

    with holding(urls.resolve(out)):
        study = write_toy(out, seed, observed, simulated, workers, steps)
        run(study, out, workers, None, replace_reference)


@app.command()
def prune(
    out: Annotated[str, typer.Argument(help="The --out of a run, or of `llr discover`.")],
    networks: Annotated[
        bool,
        typer.Option(
            "--networks", help="Also delete networks that are no longer used, and replaced references."
        ),
    ] = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Say how much would be deleted, and delete nothing.")
    ] = False,
) -> None:
    """Delete a run's outdated working files.

    It keeps everything under work/ that the present results and the latest run need.
    """
    from llrcore.io import urls
    from llrjobs.runners.prune import prune

    files = prune(urls.resolve(out), networks=networks, dry_run=dry_run)
    megabytes = sum(file.size for file in files) / 1e6
    console().print(f"{'Would delete' if dry_run else 'Deleted'} {len(files):,} files ({megabytes:,.1f} MB).")


def write_toy(out: str, seed: int, observed: int, simulated: int, workers: int, steps: int | None) -> str:
    """Write the toy universe under ``out``, and return the location of its study."""
    from llrcore.io import urls
    from llrjobs.runners.toy import write_toy_universe

    folder = f"{urls.resolve(out)}/toy-{seed}-{observed}-{simulated}"
    (log := console(stderr=True)).print(f"Writing the toy universe to {folder}")
    return write_toy_universe(
        folder, seed=seed, observed=observed, simulated=simulated, workers=workers, steps=steps, console=log
    )


def print_results(plan: "Plan") -> None:
    """Print the summary of a plan's results, and nothing if another run has replaced them."""
    from llrjobs.cli.summary import print_summary

    with (screen := console()).capture() as summary:
        print_summary(plan.out, screen)
    plan.require_results()
    print(summary.get(), end="")


@_resumable()
def _run(study: str, workers: int, out: str, **planning: Any) -> None:
    with hired(workers) as crew:
        load_runner(crew.cores[0])  # while this process imports the same, and plans
        _plan_and_run(study, crew, out, **planning)


def _plan_and_run(study: str, crew: Crew, out: str, **planning: Any) -> None:
    with importing():
        from llrcore.io import urls
        from llrcore.io.lock import holding
        from llrjobs.pipeline.plan import take_up
        from llrjobs.pipeline.planner import select
        from llrjobs.runners.local import run_mending
        from llrjobs.telemetry.metrics import run_finished

    with holding(out := urls.resolve(out)):
        make_plan = partial(take_up, out, partial(select, study, out, **planning))
        plan, log = make_plan(), console(stderr=True)
        for finding in plan.findings:
            log.print(str(finding))
        try:
            plan = run_mending(plan, make_plan, crew=crew, console=log)
        except Exception:
            run_finished(out, succeeded=False)
            raise
        run_finished(out, succeeded=True)
        print_results(plan)
