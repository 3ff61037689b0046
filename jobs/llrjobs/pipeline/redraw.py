"""A report drawn into a folder of its own, for ``llr report`` and the API."""

from dataclasses import asdict

from llrcore.columns import OBSERVED
from llrcore.errors import InputError
from llrcore.io.lock import holding
from llrcore.io.manifest import Folder, digest
from llrcore.report.build import build_report
from llrcore.report.inputs import Look, Results
from llrjobs.pipeline.finished import FinishedRun
from llrjobs.pipeline.plan import REPORT_MANIFEST, Task

_MANIFEST = "figures/redrawn.json"
"""Not a run's, so that neither can replace the other's files."""


def redraw(run: str, out: str, look: Look) -> list[str]:
    """Write the report of ``run`` under ``out``, and return the chosen datasets whose maps are gone."""
    if not FinishedRun(run).is_current:  # before the lock leaves anything in a folder that is no run
        raise InputError(
            f"An earlier galaxy-llr drew the report of {run}. Run the command that made it again."
        )
    # A run that is only read needs no lock, and may be read-only: every file is checked against its manifest.
    with holding(run if out.startswith(f"{run}/") else out):
        finished = FinishedRun(run)
        write_report(results := finished.with_maps(finished.results), out, look)
    return sorted(name for name in results.without_maps if name in (OBSERVED, *(look.datasets or [name])))


def write_report(results: Results, out: str, look: Look) -> None:
    """Write the page, the figures and the LaTeX under ``out``."""
    if Folder.find(out, REPORT_MANIFEST):
        raise InputError(f"{out} holds a run's own report, which this would replace. Choose another --out.")
    key = digest(results.provenance, results.comparison.delta_llr, asdict(look))
    task = Task(key=key, folder=out, manifest=_MANIFEST, out=out)
    with holding(out):
        task.output().require_room(["report.html"])
        writer = task.writer()
        writer.write_all(build_report(results, look))
        writer.finish()
