"""The ``llr`` command. Heavy modules are imported inside the commands, so that ``--help`` answers at once."""

import json
import sys
from typing import TYPE_CHECKING, Annotated, Any

import typer
from rich.console import Console

from llrcore.errors import InputError, LlrError, UnusableImageError
from llrjobs.graph import SELECT, STEPS, Step
from llrjobs.workers import default_workers, limit_numpy_threads

if TYPE_CHECKING:
    from llrjobs.plan import Plan

app = typer.Typer(
    help="Rank galaxy simulations by how well their small-scale structure matches real galaxies.",
    epilog="Exit codes: 0 done; 2 bad input, which a retry cannot mend; 75 temporary.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
steps = typer.Typer(help="Run one task of the pipeline, as a scheduler does.", no_args_is_help=True)
app.add_typer(steps, name="step")

StudyFile = Annotated[str, typer.Argument(metavar="STUDY", help="The study file: a path or URL.")]
Out = Annotated[str, typer.Option(metavar="URL", help="Folder or bucket prefix for the results.")]
Workers = Annotated[
    int | None, typer.Option(min=1, help="Processes to run.", show_default="one a core, up to 8")
]
DataRoot = Annotated[
    str | None,
    typer.Option(
        metavar="URL", help="Where the study's relative paths start.", show_default="the study's folder"
    ),
]
Replace = Annotated[
    bool, typer.Option("--replace-reference", help="Replace a different reference under --out.")
]


@app.command()
def run(
    study: StudyFile,
    out: Out,
    workers: Workers = None,
    data_root: DataRoot = None,
    replace_reference: Replace = False,
) -> None:
    """Run a whole study on this machine. Running it again resumes."""
    from llrjobs.steps.select import select

    _run(select(study, out=out, data_root=data_root, replace_reference=replace_reference), workers)


@app.command()
def evaluate(
    study: StudyFile,
    reference: Annotated[str, typer.Option(metavar="URL", help="The reference folder of a finished run.")],
    out: Out,
    workers: Workers = None,
    data_root: DataRoot = None,
) -> None:
    """Score a study's simulations against a saved reference, training nothing."""
    from llrjobs.steps.select import select

    _run(select(study, out=out, reference=reference, data_root=data_root), workers)


@app.command()
def demo(
    out: Out,
    workers: Workers = None,
    seed: Annotated[int, typer.Option(min=0, help="Seeds the universe and the run.")] = 0,
    observed: Annotated[int, typer.Option(min=50, help="Observed galaxies; a fifth are held out.")] = 2600,
    simulated: Annotated[int, typer.Option(min=1, help="Galaxies in each simulation.")] = 500,
    replace_reference: Replace = False,
) -> None:
    """Make a toy universe of known truth, and run it."""
    from llrcore.store import urls
    from llrjobs.demo import write_toy_universe

    folder = f"{urls.resolve(out)}/toy-{seed}-{observed}-{simulated}"
    _console(stderr=True).print(f"Writing the toy universe to {folder}")
    study = write_toy_universe(
        folder, seed=seed, observed=observed, simulated=simulated, workers=workers or default_workers()
    )
    run(study, out, workers, None, replace_reference)


@app.command()
def compare(
    table: Annotated[str, typer.Argument(help="Rows with dataset, id, llr, mag, re_arcsec and sersic_n.")],
    out: Out,
    study: Annotated[
        str | None, typer.Option(metavar="URL", help="A study whose `analysis` and `seed` to use.")
    ] = None,
    control_scores: Annotated[
        str | None, typer.Option(metavar="TABLE", help="A run's tables/control_scores.")
    ] = None,
) -> None:
    """Compare and rank the datasets of a table of scores; `observed` is the baseline."""
    from llrcore.store import urls
    from llrjobs.standalone import compare_table
    from llrjobs.study import Study, load_study
    from llrjobs.summary import print_summary

    out = urls.resolve(out)
    compare_table(
        urls.resolve(table),
        out=out,
        study=load_study(study) if study else Study(),
        control_scores=urls.resolve(control_scores) if control_scores else None,
    )
    print_summary(out, _console())


@app.command()
def inspect(
    file: Annotated[str, typer.Argument(help="An image, PSF, SDSS calibration file or table.")],
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
    band: Annotated[str, typer.Option(help="The band to read from a file that holds several.")] = "r",
    zero_point_mag: Annotated[float | None, typer.Option(help="AB magnitude of a pixel value of 1.")] = None,
    unit: Annotated[str | None, typer.Option(help="Unit of the pixel values, such as uJy.")] = None,
    pixel_scale_arcsec: Annotated[float | None, typer.Option(help="Angular size of a pixel.")] = None,
    pixel_scale_kpc: Annotated[float | None, typer.Option(help="Physical size of a mock's pixel.")] = None,
    redshift: Annotated[float | None, typer.Option(help="Where to place a mock.")] = None,
    rest_frame: Annotated[bool | None, typer.Option(help="Whether a mock still needs dimming.")] = None,
    hdu: Annotated[str | None, typer.Option(help="Name or number of the image's HDU.")] = None,
    plane: Annotated[int | None, typer.Option(help="Plane of a cube, from 0.")] = None,
) -> None:
    """Say what one file is. The options stand for the study's keys of the same names."""
    options = dict(locals())
    from pydantic import ValidationError

    from llrcore.store import urls
    from llrcore.survey.describe import describe
    from llrcore.survey.settings import DeclaredMock
    from llrjobs.study import explain

    try:
        declared = DeclaredMock(
            **{key: options[key] for key in options.keys() & DeclaredMock.model_fields.keys()}
        )
        facts = describe(urls.resolve(file), declared, band)
    except ValidationError as error:
        raise InputError(f"Wrong option:\n{explain(error)}") from None
    except UnusableImageError as error:
        raise InputError(f"{file}: {error}.") from error
    print(
        json.dumps(facts)
        if as_json
        else "\n".join(f"{key:<20} {_readable(value)}" for key, value in facts.items())
    )


@steps.command(SELECT)
def select_step(
    study: StudyFile,
    out: Out,
    reference: Annotated[
        str | None, typer.Option(metavar="URL", help="Plan an evaluation against this.")
    ] = None,
    data_root: DataRoot = None,
    replace_reference: Replace = False,
) -> None:
    """Write the plan, and print its location and each step's number of tasks as JSON."""
    from llrjobs.steps.select import select

    plan = select(
        study, out=out, reference=reference, data_root=data_root, replace_reference=replace_reference
    )
    print(json.dumps({"plan": plan.url, "tasks": {step: len(tasks) for step, tasks in plan.tasks.items()}}))


def _add_step(step: Step) -> None:
    @steps.command(step.name, help=f"Needs {' and '.join(step.needs)}.")
    def command(
        plan: Annotated[str, typer.Option(metavar="URL", help="The plan that `llr step select` printed.")],
        task: Annotated[int, typer.Option(min=0, help="Which of the step's tasks, from 0.")] = 0,
    ) -> None:
        limit_numpy_threads()
        from llrcore.store import urls
        from llrjobs.execute import execute
        from llrjobs.plan import Plan

        loaded = Plan.load(urls.resolve(plan))
        if task >= len(loaded.tasks[step.name]):
            raise InputError(
                f"The plan has {len(loaded.tasks[step.name])} {step.name} tasks; there is no task {task}."
            )
        execute(loaded, step.name, task, lambda amount: None)


for _step in STEPS.values():
    _add_step(_step)


def _run(plan: "Plan", workers: int | None) -> None:
    from llrjobs.local import run_plan
    from llrjobs.summary import print_summary

    log = _console(stderr=True)
    for note in plan.notes:
        log.print(note)
    run_plan(plan, workers=workers or default_workers(), console=log)
    print_summary(plan.out, _console())


def _console(*, stderr: bool = False) -> Console:
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False, soft_wrap=True)


def _readable(value: Any) -> str:
    if isinstance(value, list):
        return ", ".join(map(str, value))
    return "unknown" if value is None else f"{value:.5g}" if isinstance(value, float) else str(value)


def main() -> None:
    """Run the command, and turn an expected error into its message and exit code."""
    try:
        app()
    except LlrError as error:
        print(f"llr: {error}", file=sys.stderr)
        sys.exit(error.exit_code)
