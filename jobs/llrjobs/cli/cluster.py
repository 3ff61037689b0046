"""The commands that start workflows, and the one that a schedule runs."""

from functools import partial
from typing import TYPE_CHECKING, Annotated

import typer

from llrcore.errors import InputError
from llrjobs.cli import options, slurm
from llrjobs.cli.local import print_results, write_toy
from llrjobs.cli.options import console
from llrjobs.cli.step import PODS, Pods

if TYPE_CHECKING:
    from llrjobs.runners.argo.clients import Cluster

app = typer.Typer()

_kubernetes = partial(typer.Option, rich_help_panel="Kubernetes")
Namespace = Annotated[
    str | None, _kubernetes("--namespace", "-n", help="Where the chart is.", show_default="the context's")
]
HelmRelease = Annotated[str, _kubernetes(help="The name under which the chart is installed.")]
Context = Annotated[str | None, _kubernetes(help="A context of the kubeconfig.", show_default="the current")]
Server = Annotated[
    str | None, _kubernetes(metavar="URL", help="Go through this Argo Server, with the token in ARGO_TOKEN.")
]
Wait = Annotated[bool, typer.Option(help="Show progress, and exit with the run's result.")]

_RELEASE = "galaxy-llr"
_say = console(stderr=True).print


@app.command()
def submit(
    command: typer.Context,
    study: options.StudyFile,
    out: options.Out,
    reference: Annotated[
        str | None, typer.Option(metavar="URL", help="Only score the simulations, against this reference.")
    ] = None,
    data_root: options.DataRoot = None,
    replace_reference: options.Replace = False,
    fetch: Annotated[
        bool, _kubernetes("--fetch", help="Have the workflow begin by downloading, as `llr fetch` does.")
    ] = False,
    check: options.Check = True,
    wait: Wait = False,
    namespace: Namespace = None,
    release: HelmRelease = _RELEASE,
    context: Context = None,
    argo_server: Server = None,
    use_slurm: slurm.Slurm = False,
    partition: slurm.Partition = None,
    gpu_partition: slurm.GpuPartition = None,
    gpus: slurm.Gpus = 1,
    sbatch: slurm.Sbatch = "",
    gpu_sbatch: slurm.GpuSbatch = "",
    array_size: slurm.ArraySize = 100,
    image: slurm.Image = None,
) -> None:
    """Check a study and start it on Kubernetes or Slurm. Prints the workflow's name, or the jobs' IDs."""
    from llrjobs.pipeline.planner import select
    from llrjobs.runners.argo.submit import Submitter

    _refuse_options_of("Kubernetes" if use_slurm else "Slurm", command)
    if use_slurm:
        flags = {"replace_reference": replace_reference, "check": check}
        return slurm.start(
            out,
            lambda: select(study, out, reference, data_root=data_root, **flags),
            wait=wait,
            image=image,
            options=slurm.sbatch_options(partition, sbatch),
            gpu_options=slurm.sbatch_options(gpu_partition, gpu_sbatch),
            gpus=gpus,
            array_size=array_size,
        )
    cluster = _connect(namespace, context, argo_server)
    submitter = Submitter(cluster, release, out=out, reference=reference)
    name = submitter.submit(
        study, data_root=data_root, replace_reference=replace_reference, fetch=fetch, check=check, say=_say
    )
    _announce(cluster, name, submitter.out, wait=wait)


@app.command()
def smoke(
    out: options.Out,
    seed: options.ToySeed = 0,
    observed: options.ToyObserved = options.TOY_OBSERVED,
    simulated: options.ToySimulated = options.TOY_SIMULATED,
    steps: Annotated[int | None, typer.Option(min=1, help="Training steps, in place of the default.")] = None,
    wait: Wait = True,
    namespace: Namespace = None,
    release: HelmRelease = _RELEASE,
    context: Context = None,
    argo_server: Server = None,
) -> None:
    """Write the toy universe to a bucket, and run it on Kubernetes."""
    from llrjobs.runners.argo.submit import Submitter

    cluster = _connect(namespace, context, argo_server)
    submitter = Submitter(cluster, release, out=out)
    study = write_toy(out, seed, observed, simulated, options.WORKERS, steps)
    name = submitter.submit(study, say=_say)
    _announce(cluster, name, submitter.out, wait=wait)


@app.command()
def discover(
    prefix: options.Prefix,
    reference: options.Reference,
    out: options.Out,
    workers: options.Workers = options.WORKERS,
    outputs: options.Outputs = None,
    pods: Pods = PODS,
) -> None:
    """Score each new or changed release under a prefix, and update the leaderboard."""
    from llrjobs.runners.argo.outputs import write_outputs
    from llrjobs.runners.local import run_plans
    from llrjobs.runners.workers import hired
    from llrjobs.schedule import leaderboard
    from llrjobs.schedule.discover import plans, watching
    from llrjobs.telemetry.logs import log

    with watching(prefix, reference=reference, out=out) as watch:
        entries = watch.discover()
        due = plans(entries, "due")
        if outputs:
            leaderboard.publish(watch, entries)
            # The releases run in one workflow, so they share its pods.
            handed = [
                {"study": release.study_url, "out": plan.out, "pods": str(max(1, pods // len(due)))}
                | {"reference": plan.reference_url}
                for release, plan in due.items()
            ]
            write_outputs(outputs, {"releases": handed})
            return
        with hired(workers) as crew:
            named = {release.name: plan for release, plan in due.items()}
            for name, error in run_plans(named, crew=crew, console=console(stderr=True)).items():
                log.warning("%s: %s", name, error)
        entries = watch.conclude() if due else entries
        leaderboard.publish(watch, entries)
    for entry in entries:
        console().print(f"{entry.release.name:<24} {entry.state:<8} {entry.reason}".rstrip())
    console().print(f"Leaderboard: {watch.out}/leaderboard.html")


def _refuse_options_of(scheduler: str, command: typer.Context) -> None:
    for option in command.command.params:
        given = command.params.get(str(option.name)) != option.default
        if given and getattr(option, "rich_help_panel", None) == scheduler:
            remedy = "Add" if scheduler == "Slurm" else "Leave out either it or"
            raise InputError(f"{option.opts[0]} is only for {scheduler}. {remedy} --slurm.")


def _connect(namespace: str | None, context: str | None, argo_server: str | None) -> "Cluster":
    from llrjobs.runners.argo.clients import ArgoServer, Kubernetes

    return ArgoServer(namespace, argo_server) if argo_server else Kubernetes(namespace, context)


def _announce(cluster: "Cluster", name: str, out: str, *, wait: bool) -> None:
    from llrjobs.pipeline.plan import Plan
    from llrjobs.runners.argo.follow import follow

    print(name, flush=True)
    _say(f"Started in the namespace {cluster.namespace}. The report will be {out}/report.html.")
    if wait:
        _say("Ctrl-C ends the waiting, not the workflow.")
        print_results(Plan.load(follow(cluster, name, _say)))
