"""Images that could not be used, and the limit on how many may be lost."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress

import pandas as pd

from llrcore.errors import InputError, UnusableImageError
from llrcore.io.manifest import FolderWriter, digest
from llrcore.io.outputs import ForeignFileError, OutputWriter
from llrjobs.pipeline.plan import holds_table


class Rejects:
    """Collects one dataset's rows of ``tables/rejects``."""

    def __init__(self, dataset: str) -> None:
        self._dataset = dataset
        self._rows: list[tuple[str, str, str]] = []

    def add(self, source: str, reason: str) -> None:
        self._rows.append((self._dataset, source, reason))

    @contextmanager
    def catching(self, source: str) -> Iterator[None]:
        """Record an `UnusableImageError` and continue. Any other error stops the run."""
        try:
            yield
        except UnusableImageError as error:
            self.add(source, str(error))

    def table(self) -> pd.DataFrame:
        return pd.DataFrame(self._rows, columns=["dataset", "source", "reason"], dtype="str")


def check_losses(rejects: pd.DataFrame, selected: Mapping[str, int], *, limit: float, out: str) -> None:
    """Stop the run if a dataset has lost more than the fraction ``limit`` of its selected images."""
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
    writer.write_table("rejects", rejects, csv=True)
    writer.finish()
    reasons = rejects["reason"][rejects["dataset"] == dataset]
    if reasons.empty:
        return InputError(problem)
    kinds = reasons.str.replace(r"[\d.]+", "", regex=True)
    commonest = reasons[kinds == kinds.mode()[0]].iloc[0]
    return InputError(f"{problem} Most often: {commonest}. See {writer.url}/rejects.csv.")
