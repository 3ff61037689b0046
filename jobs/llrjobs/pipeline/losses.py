"""The limit on how many images a run may lose."""

from collections.abc import Mapping
from contextlib import suppress

import pandas as pd

from llrcore.errors import InputError
from llrcore.io.manifest import FolderWriter, digest
from llrcore.io.outputs import ForeignFileError, OutputWriter
from llrcore.rejects import REJECTS
from llrjobs.pipeline.plan import holds_table
from llrjobs.study.settings import Study


def check_losses(rejects: pd.DataFrame, selected: Mapping[str, int], study: Study, out: str) -> None:
    """Stop the run if a dataset has lost more than `max_reject_fraction` of its selected images."""
    limit = study.max_reject_fraction
    for dataset, count in selected.items():
        if (lost := int((rejects["dataset"] == dataset).sum())) > limit * count:
            problem = (
                f"{dataset} lost {lost} of its {count} galaxies ({lost / count:.0%}); "
                f"`max_reject_fraction` allows {limit:.0%}."
            )
            raise stopped(problem, rejects, dataset, out)


def stopped(problem: str, rejects: pd.DataFrame, dataset: str, out: str) -> InputError:
    """Store the rejects, never among an earlier run's tables, and return the error that points to them."""
    key = digest(rejects)
    writer = FolderWriter(f"{out}/work/rejects/{key}", key)
    if not holds_table(out, "ranking"):
        with suppress(ForeignFileError):
            tables = OutputWriter(f"{out}/tables", key, out=out)
            tables.require_room(["rejects.csv", "rejects.parquet"])
            writer = tables
    REJECTS.write(writer, rejects, csv=True)
    writer.finish()
    reasons = rejects["reason"][rejects["dataset"] == dataset]
    if reasons.empty:
        return InputError(problem)
    kinds = reasons.str.replace(r"[\d.]+", "", regex=True)
    commonest = reasons[kinds == kinds.mode()[0]].iloc[0]
    return InputError(f"{problem} Most often: {commonest}. See {writer.url}/rejects.csv.")
