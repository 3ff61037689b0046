"""Images that could not be used."""

from collections.abc import Iterator
from contextlib import contextmanager

import pandas as pd

from llrcore.columns import OBSERVED, SKY
from llrcore.errors import UnusableImageError
from llrcore.findings import Finding
from llrcore.io.schema import Schema

REJECTS = Schema("rejects", dict.fromkeys(("dataset", "source", "reason"), "str"))


class Rejects:
    """Collects one dataset's rows of ``tables/rejects``."""

    def __init__(self, dataset: str) -> None:
        self.dataset = dataset
        self._rows: list[tuple[str, str, str]] = []

    def add(self, source: str, reason: str) -> None:
        self._rows.append((self.dataset, source, reason))

    @contextmanager
    def catching(self, source: str) -> Iterator[None]:
        """Record an `UnusableImageError` and continue. Any other error stops the run."""
        try:
            yield
        except UnusableImageError as error:
            self.add(source, str(error))

    def table(self) -> pd.DataFrame:
        return pd.DataFrame(self._rows, columns=list(REJECTS.columns), dtype="str")


def rejects_noted(rejects: pd.DataFrame) -> list[Finding]:
    """Return a note for each dataset that has rejects."""
    notes = []
    for name, count in rejects.groupby("dataset").size().items():
        message = f"{name}: {count:,} of its images were not used; see the rejects."
        notes.append(Finding(OBSERVED if name == SKY else name, "rejected_images", "note", message))
    return notes
