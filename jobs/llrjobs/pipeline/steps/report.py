"""Draw the figures and write the page, from ``tables/`` and the stored likelihood maps."""

from collections.abc import Sequence
from dataclasses import fields
from functools import partial

import numpy as np
import pandas as pd

from llrcore.errors import DamagedFileError, InputError
from llrcore.io.frames import stack
from llrcore.io.manifest import FolderWriter, read_stored
from llrcore.io.records import decode_records
from llrcore.model.maps import Maps
from llrcore.report.build import build_report
from llrcore.report.inputs import Results
from llrcore.report.provenance import read_provenance
from llrcore.stats.comparison import Comparison
from llrjobs.pipeline.plan import NETWORKS, Plan, Task
from llrjobs.pipeline.shards import record_key
from llrjobs.pipeline.steps import Advance
from llrjobs.pipeline.versions import package_versions


def run(plan: Plan, task: Task, writer: FolderWriter, advance: Advance) -> None:
    tables, parts, seeds = plan.tasks["compare"][0].results(), plan.scored(), plan.method.training_seeds
    profiles = stack(part.read_table("profiles") for part in parts)
    places = stack(part.read_table("maps").assign(url=f"{part.url}/maps.tfrecord") for part in parts)
    reference = read_provenance(plan.saved())
    results = Results(
        name=plan.study.name,
        scores=tables.read_table("scores"),
        comparison=Comparison(**{field.name: tables.read_table(field.name) for field in fields(Comparison)}),
        analysis=plan.study.analysis,
        seed=plan.study.seed,
        control_scores=tables.read_table("control_scores"),
        profiles=profiles.sort_values(["dataset", "id", "radius_arcsec"], ignore_index=True),
        load_maps=partial(_load_maps, places.set_index("key")),
        history=stack(plan.network(name, seed).read_table("history") for seed in seeds for name in NETWORKS),
        rejects=tables.read_table("rejects"),
        provenance={
            "study": plan.study.model_dump(mode="json", exclude_none=True),
            "packages": package_versions(),
            "inputs": reference["inputs"] | plan.inputs,
            "reference": reference,
        },
    )
    write_report(results, writer)
    advance(1)


def write_report(results: Results, writer: FolderWriter) -> None:
    """Store a report's files, and each of its tables in both formats."""
    for name, content in build_report(results):
        if isinstance(content, bytes):
            writer.write(name, content)
        else:
            writer.write_table(name, content, csv=True)


def _load_maps(places: pd.DataFrame, dataset: str, ids: Sequence[str]) -> Maps:
    """Download the records of some galaxies, and no more of their shards."""
    keys = [record_key(dataset, name) for name in ids]
    found = {}
    for row in places.loc[keys].itertuples():
        data = read_stored(row.url, start=row.start, end=row.end)
        try:
            found[row.Index] = decode_records(data)[row.Index]
        except (InputError, KeyError) as error:
            raise DamagedFileError(row.url) from error
    return Maps(**{field.name: np.stack([found[key][field.name] for key in keys]) for field in fields(Maps)})
