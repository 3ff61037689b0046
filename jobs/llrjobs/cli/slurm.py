"""The part of ``llr submit`` that is for Slurm."""

import os
import shlex
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Any

import typer

from llrcore.errors import InputError
from llrjobs.cli.local import print_results
from llrjobs.cli.options import console

if TYPE_CHECKING:
    from llrjobs.pipeline.plan import Plan


def _option(*names: str, **settings: Any) -> Any:
    return typer.Option(*names, rich_help_panel="Slurm", **settings)


Slurm = Annotated[bool, _option("--slurm", help="Submit job arrays to Slurm.")]
Partition = Annotated[str | None, _option(help="For every job.", show_default="the cluster's")]
GpuPartition = Annotated[str | None, _option(help="For networks of size full.", show_default="--partition")]
Gpus = Annotated[int, _option(min=0, help="For each job that runs networks of size full.")]
Sbatch = Annotated[str, _option(metavar="OPTIONS", help="For every sbatch, such as '--account=x --mem=8G'.")]
GpuSbatch = Annotated[str, _option(metavar="OPTIONS", help="Further ones, for networks of size full.")]
ArraySize = Annotated[int, _option(min=1, help="The most jobs to share a step's tasks.")]
Image = Annotated[str | None, _option(metavar="FILE", help="Run the jobs in this Apptainer image.")]

_say = console(stderr=True).print


def sbatch_options(partition: str | None, options: str) -> list[str]:
    try:
        return [*([f"--partition={partition}"] if partition else []), *shlex.split(options)]
    except ValueError as error:
        raise InputError(f"Cannot read the options for sbatch, {options}: {error}.") from None


def start(out: str, make_plan: Callable[[], "Plan"], *, wait: bool, image: str | None, **given: Any) -> None:
    """Plan a run, submit it with the `Resources` that are ``given``, and print the IDs of its arrays."""
    from llrcore.io import urls
    from llrcore.io.lock import holding
    from llrjobs.pipeline.plan import take_up
    from llrjobs.runners.slurm.follow import follow
    from llrjobs.runners.slurm.submit import Resources, log_folder, require_idle, submit

    if image and not os.path.exists(image := os.path.abspath(image)):
        raise InputError(f"--image {image} does not exist. Make it with `apptainer build`.")
    with holding(out := urls.resolve(out)):
        require_idle(out)
        plan = take_up(out, make_plan)
        for finding in plan.findings:
            _say(str(finding))
        arrays = submit(plan, Resources(image=image, **given))
    print(*arrays.values(), flush=True)
    if arrays:
        _say(f"Submitted {', '.join(arrays)}. The logs will be in {log_folder(out)}.")
    _say(f"The report {'will be' if arrays else 'is already'} {out}/report.html.")
    if wait:
        _say("Ctrl-C ends the waiting, not the jobs.")
        follow(plan, arrays, _say)
        print_results(plan)
