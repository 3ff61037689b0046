"""Draw the figures and write the page, from ``tables/`` and the stored likelihood maps.

A report also stores a `Record`, from which ``llr report`` can draw it again without the study or its plan.
"""

from collections.abc import Sequence
from dataclasses import fields
from typing import Any

import pandas as pd
from pydantic import BaseModel

from llrcore.io.manifest import Folder, FolderWriter
from llrcore.reference import SavedReference
from llrcore.rejects import REJECTS
from llrcore.report.build import build_report
from llrcore.report.inputs import Analysis, Results
from llrcore.shards import CONTROL_SCORES, PROFILES, SCORES, StoredScores
from llrcore.stats.comparison import Comparison
from llrjobs.pipeline.plan import Advance, Plan, Task
from llrjobs.pipeline.versions import package_versions

RECORD = "figures/source/provenance"
COPIES = {"scores": "figures/source/scores", "control_scores": "figures/source/control_scores"}
"""Where ``llr compare`` keeps the tables that it was given. A run has them in ``tables/``."""


class Stored(BaseModel, frozen=True):
    """A folder and its key. One under ``--out`` is named from there, so that a run may be moved."""

    location: str
    key: str


class Record(BaseModel, frozen=True):
    """What a report was drawn from, beside ``tables/``. ``shards`` hold each simulation's maps."""

    name: str
    analysis: Analysis
    seed: int
    provenance: dict[str, Any]
    reference: Stored | None = None
    shards: dict[str, list[Stored]] = {}


def run(plan: Plan, task: Task, writer: FolderWriter, advance: Advance) -> None:
    def stored(url: str, key: str) -> Stored:
        return Stored(location=url.removeprefix(f"{plan.out}/"), key=key)

    reference, scored = plan.saved(), plan.tasks["score"]
    provenance = reference.provenance()
    record = Record(
        name=plan.study.name,
        analysis=plan.study.analysis,
        seed=plan.study.seed,
        provenance={
            "study": plan.study.model_dump(mode="json", exclude_none=True),
            "packages": package_versions(),
            "inputs": provenance["inputs"] | plan.inputs,
            "reference": provenance,
        },
        reference=stored(reference.url, reference.key),
        shards={
            name: [stored(one.folder, one.key) for one in scored if one.dataset == name]
            for name in plan.study.simulations
        },
    )
    tables = plan.tasks["compare"][0].results()
    writer.write_all(build_report(results_of_run(record, tables, reference, plan.simulated().folders)))
    writer.write_json(RECORD, record.model_dump(mode="json"))
    advance(1)


def report_table(writer: FolderWriter, results: Results) -> None:
    """Write the report of a table of scores, with a copy of that table."""
    writer.write_all(build_report(results))
    described = {name: getattr(results, name) for name in ("name", "analysis", "seed", "provenance")}
    writer.write_json(RECORD, Record(**described).model_dump(mode="json"))
    for name, path in COPIES.items():
        if (table := getattr(results, name)) is not None:
            writer.write_table(path, table)


def results_of(record: Record, tables: Folder, scores: pd.DataFrame, **parts: Any) -> Results:
    comparison = Comparison(**{field.name: tables.read_table(field.name) for field in fields(Comparison)})
    return Results(
        record.name, scores, comparison, record.analysis, record.seed, provenance=record.provenance, **parts
    )


def results_of_run(
    record: Record, tables: Folder, reference: SavedReference | None, shards: Sequence[Folder], **parts: Any
) -> Results:
    """Read a run's results, with the maps of its reference, if it has that still, and of these shards."""
    stored = StoredScores([*(reference.held_out().folders if reference else ()), *shards])
    return results_of(
        record,
        tables,
        SCORES.read(tables),
        control_scores=CONTROL_SCORES.read(tables),
        profiles=stored.profiles() if stored.folders else PROFILES.of(),
        load_maps=stored.some_maps,
        history=reference.history() if reference else None,
        rejects=REJECTS.read(tables),
        **parts,
    )
