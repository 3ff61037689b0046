"""Statistics and a report from a table of scores alone, for ``llr compare``."""

from dataclasses import replace

from llrcore.catalogs.scores import read_scores
from llrcore.columns import OBSERVED
from llrcore.errors import InputError
from llrcore.io import urls
from llrcore.io.manifest import digest
from llrcore.reference import SavedReference
from llrjobs.pipeline.comparing import Baseline, compared
from llrjobs.pipeline.plan import holds_table
from llrjobs.pipeline.planner import result_tasks
from llrjobs.pipeline.steps.report import report_table
from llrjobs.study.settings import Study


def compare_table(
    url: str,
    *,
    out: str,
    study: Study,
    control_scores: str | None = None,
    reference: str | None = None,
    check: bool = True,
) -> None:
    """Write the tables, figures and page of a scores table.

    The baseline and controls are those of a ``reference``, or else the table's own and ``control_scores``.
    """
    if reference and control_scores:
        raise InputError("A reference has its own controls. Give --reference or --control-scores, not both.")
    if holds_table(out, "scores"):
        raise InputError(f"{out} holds the results of a run, which this would replace. Choose another --out.")
    if "name" not in study.model_fields_set:
        study = study.model_copy(update={"name": urls.name(url)})
    scores = read_scores(url, measured=True)
    if scores.empty:
        raise InputError(f"{url} has no rows.")
    if reference:
        results = Baseline(SavedReference.at(reference)).compared([scores], study, check=check)
    elif (scores["dataset"] == OBSERVED).any():
        controls = read_scores(control_scores, measured=False) if control_scores else None
        results = compared(scores, controls, study)
    else:
        raise InputError(
            f"{url} needs a baseline dataset named '{OBSERVED}'. Add its rows, or give the --reference that "
            "scored the table."
        )

    sources = [vars(urls.stat(source)) for source in (url, control_scores) if source]
    inputs = {urls.name(url): {"files": len(sources), "digest": digest(sources)}}
    results = replace(results, provenance={**(results.provenance or {}), "inputs": inputs})
    key = digest(results.provenance, results.comparison.simulations, results.comparison.findings)
    tasks = result_tasks(key, out, tables=["ranking"])
    writer = tasks["compare"].writer()
    writer.write_all(results.comparison.tables().items())
    writer.finish()

    writer = tasks["report"].writer()
    report_table(writer, results)
    writer.finish()
