"""Statistics and a report from a table of scores alone, for ``llr compare``."""

from llrcore.catalogs.scores import read_scores
from llrcore.checks import recipes
from llrcore.checks.listing import views_in_table
from llrcore.errors import InputError
from llrcore.io import urls
from llrcore.io.manifest import digest
from llrcore.report.inputs import Results
from llrcore.stats.comparison import compare
from llrcore.stats.members import with_descriptions
from llrjobs.pipeline.plan import holds_table
from llrjobs.pipeline.planner import result_tasks
from llrjobs.pipeline.steps.report import report_table
from llrjobs.pipeline.versions import package_versions
from llrjobs.study.settings import Study


def compare_table(url: str, *, out: str, study: Study, control_scores: str | None) -> None:
    """Write the tables, figures and page of a scores table.

    The study gives the ``analysis``, the ``seed``, and any simulation's suite, parameters and label.
    """
    if holds_table(out, "scores"):
        raise InputError(f"{out} holds the results of a run, which this would replace. Choose another --out.")
    scores = with_descriptions(read_scores(url, measured=True), study.simulations)
    controls = read_scores(control_scores, measured=False) if control_scores else None
    findings = [*views_in_table(scores), *recipes.in_table(scores)]
    comparison = compare(
        scores,
        control_scores=controls,
        subsets=study.analysis.subsets,
        seed=study.seed,
        findings=findings,
        order=[*study.simulations, *scores["dataset"].unique()],
    )

    sources = [vars(urls.stat(source)) for source in (url, control_scores) if source]
    settings = study.model_dump(mode="json", include={"seed", "analysis"})
    key = digest(sources, settings, comparison.simulations)
    tasks = result_tasks(key, out, tables=["ranking"])
    writer = tasks["compare"].writer()
    writer.write_all(comparison.tables().items())
    writer.finish()

    writer = tasks["report"].writer()
    results = Results(
        name=study.name if "name" in study.model_fields_set else urls.name(url),
        scores=scores,
        comparison=comparison,
        analysis=study.analysis,
        seed=study.seed,
        control_scores=controls,
        provenance={
            "study": settings,
            "packages": package_versions(),
            "inputs": {urls.name(url): {"files": len(sources), "digest": digest(sources)}},
        },
    )
    report_table(writer, results)
    writer.finish()
