"""``llr step``: what a scheduler runs, one task at a time."""

import json
import re
from contextlib import nullcontext
from typing import Annotated, Literal

import typer

from llrcore.errors import InputError
from llrjobs.cli.options import DataRoot, Out, Outputs, Prefix, Reference, StudyFile, console
from llrjobs.pipeline.graph import SELECT, STEPS, Step
from llrjobs.runners.workers import importing
from llrjobs.telemetry.logs import event, log, structured

app = typer.Typer(help="Run one task of the pipeline, as a scheduler does.", no_args_is_help=True)

Evaluation = Annotated[
    str | None,
    typer.Option("--reference", metavar="URL", help="Only evaluate the simulations, against this."),
]
Pods = Annotated[int, typer.Option(min=1, help="With --outputs: the most pods to share a step's tasks.")]

PODS = 256


@app.command("fetch")
def fetch_step(study: StudyFile, reference: Evaluation = None, data_root: DataRoot = None) -> None:
    """Download the study's files, before `select`."""
    from llrjobs.fetch.run import fetch
    from llrjobs.study.settings import load_study

    loaded, lines = load_study(study, data_root=data_root), console()
    lines.quiet = structured()
    fetch(loaded, only_simulations=bool(reference), console=lines)


@app.command(SELECT)
def select_step(
    study: StudyFile,
    out: Out,
    reference: Evaluation = None,
    data_root: DataRoot = None,
    replace_reference: Annotated[
        bool, typer.Option("--replace-reference", envvar="LLR_REPLACE_REFERENCE", help="As for `llr run`.")
    ] = False,
    check: Annotated[bool, typer.Option(envvar="LLR_CHECK", help="As for `llr run`.")] = True,
    outputs: Outputs = None,
    pods: Pods = PODS,
) -> None:
    """Write the plan, and print its location and each step's number of tasks as JSON."""
    with importing():
        from llrcore.io import urls
        from llrcore.io.manifest import digest
        from llrjobs.pipeline.plan import take_up
        from llrjobs.pipeline.planner import select
        from llrjobs.runners.argo.outputs import plan_outputs, write_outputs

    flags = {"replace_reference": replace_reference, "check": check}
    plan = take_up(
        urls.resolve(out),
        lambda: select(study, out, reference, data_root=data_root, **flags),
        share=digest(urls.resolve(study), reference, data_root),
    )
    for one in plan.findings:
        (event if one.severity == "note" else log.warning)(one.message)
    if outputs:
        write_outputs(outputs, plan_outputs(plan, pods=pods))
    print(json.dumps({"plan": plan.url, "tasks": {step: len(tasks) for step, tasks in plan.tasks.items()}}))


def _add_step(name: str, step: Step) -> None:
    @app.command(name, help=f"Run tasks of the step `{name}`, which follows {' and '.join(step.needs)}.")
    def command(
        plan: Annotated[str, typer.Option(metavar="URL", help="The plan that `llr step select` printed.")],
        task: Annotated[str, typer.Option(help="One of the step's tasks, from 0, or a range: 4-7.")] = "0",
    ) -> None:
        with importing():
            from llrcore.io import urls
            from llrcore.io.lock import holding
            from llrjobs.pipeline.execute import execute
            from llrjobs.pipeline.plan import Plan
            from llrjobs.telemetry.progress import Display

        found = re.fullmatch(r"([0-9]+)(?:-([0-9]+))?", task)
        if not (found and (numbers := range(int(found[1]), int(found[2] or found[1]) + 1))):
            raise InputError(f"--task is {task}; expected a number such as 4, or a range such as 4-7.")
        loaded = Plan.load(urls.resolve(plan))
        if numbers[-1] >= (count := len(loaded.tasks[name])):
            raise InputError(f"The plan has {count} {name} tasks; there is no task {numbers[-1]}.")
        # The other steps write only under work/, in folders that their inputs name.
        lock = holding(loaded.out, share=loaded.key) if loaded.tasks[name][0].out else nullcontext()
        with lock, Display(console(stderr=True)) as display:
            counter = display.counter(name, sum(loaded.tasks[name][one].work for one in numbers), step.unit)
            for number in numbers:
                execute(loaded, name, number, counter.advance)


for _name, _step in STEPS.items():
    _add_step(_name, _step)


@app.command()
def finish(
    out: Out, status: Annotated[Literal["Succeeded", "Failed", "Error"], typer.Option(help="How it ended.")]
) -> None:
    """Log how a workflow ended, push its metrics and remove those of its tasks."""
    from llrcore.io import urls
    from llrjobs.telemetry.metrics import run_finished

    out = urls.resolve(out)
    event("Workflow finished", output=out, status=status)
    run_finished(out, succeeded=status == "Succeeded")


@app.command()
def publish(prefix: Prefix, reference: Reference, out: Out) -> None:
    """Update the leaderboard after a workflow has scored what `llr discover` handed it."""
    from llrjobs.schedule import leaderboard
    from llrjobs.schedule.discover import watching

    with watching(prefix, reference=reference, out=out) as watch:
        leaderboard.publish(watch, watch.conclude())
