"""A finished run's report, drawn again into a folder of its own, for ``llr report``."""

from dataclasses import asdict

from llrcore.columns import OBSERVED, TWINS
from llrcore.errors import DamagedFileError, InputError
from llrcore.io import urls
from llrcore.io.lock import holding
from llrcore.io.manifest import Folder, digest
from llrcore.reference import SavedReference
from llrcore.report.build import build_report
from llrcore.report.inputs import Look, Results
from llrjobs.pipeline.plan import REPORT_MANIFEST, Task
from llrjobs.pipeline.steps.report import COPIES, RECORD, Record, Stored, results_of, results_of_run

_MANIFEST = "figures/redrawn.json"
"""Not a run's, so that neither can replace the other's files."""


def redraw(run: str, out: str, look: Look) -> list[str]:
    """Write the report of ``run`` under ``out``, and return the chosen datasets whose maps are gone."""
    _finished(run)  # before the lock leaves anything in a folder that is no run
    if Folder.find(out, REPORT_MANIFEST):
        raise InputError(f"{out} holds a run's own report, which this would replace. Choose another --out.")
    # A run that is only read needs no lock, and may be read-only: every file is checked against its manifest.
    with holding(run if out.startswith(f"{run}/") else out), holding(out):
        report, tables = _finished(run)
        task = Task(key=digest(report.key, asdict(look)), folder=out, manifest=_MANIFEST, out=out)
        task.output().require_room(["report.html"])
        results, writer = _results(run, report, tables), task.writer()
        writer.write_all(build_report(results, look))
        writer.finish()
    return sorted(name for name in results.without_maps if name in (OBSERVED, *(look.datasets or [name])))


def _finished(run: str) -> tuple[Folder, Folder]:
    report, tables = Folder.find(run, REPORT_MANIFEST), Folder.find(f"{run}/tables")
    if not report or not tables or report.key != tables.key:
        raise InputError(
            f"{run} holds no finished run. Give the --out of `llr run`, `evaluate` or `compare`."
        )
    if f"{RECORD}.json" not in report.files:
        raise InputError(
            f"An earlier galaxy-llr drew the report of {run}. Run the command that made it again."
        )
    return report, tables


def _results(run: str, report: Folder, tables: Folder) -> Results:
    record = Record.model_validate(report.read_json(RECORD))
    if not record.reference:
        copies = {
            name: report.read_table(path)
            for name, path in COPIES.items()
            if f"{path}.parquet" in report.files
        }
        return results_of(record, tables, **copies)
    reference = _still_whole(run, record.reference)
    shards = {name: [_still_whole(run, one) for one in each] for name, each in record.shards.items()}
    lost = {name for name, each in shards.items() if None in each} | (
        set() if reference else {OBSERVED, TWINS}
    )
    kept = [one for name, each in shards.items() if name not in lost for one in each if one]
    saved = SavedReference(reference) if reference else None
    return results_of_run(record, tables, saved, kept, without_maps=frozenset(lost))


def _still_whole(run: str, stored: Stored) -> Folder | None:
    try:
        if (folder := Folder.find(urls.resolve(stored.location, run))) and folder.key == stored.key:
            folder.check_sizes()
            return folder
    except DamagedFileError:
        pass
    return None
