"""A finished run, read from its folder."""

from os import PathLike, fspath

import pandas as pd

from llrcore.columns import OBSERVED, TWINS
from llrcore.errors import InputError
from llrcore.io import urls
from llrcore.model.maps import Maps, MapsById
from llrcore.rejects import REJECTS
from llrcore.report.text import listed
from llrcore.shards import StoredScores
from llrjobs.api.comparison import Comparison
from llrjobs.api.reference import Reference
from llrjobs.pipeline.finished import FinishedRun


class Run(Comparison):
    """A finished run: a `Comparison` whose tables were read from its folder.

    `run`, `evaluate` and `load` return one. Its maps are read only when they are needed.
    """

    def __init__(self, finished: FinishedRun) -> None:
        super().__init__(finished.results, finished.with_maps, is_current=finished.is_current)
        self._finished = finished

    @property
    def location(self) -> str:
        """Its folder, as an absolute path or a URL. The page is ``report.html`` there."""
        return self._finished.url

    @property
    def rejects(self) -> pd.DataFrame:
        """The files that could not be used, with their ``dataset``, ``source`` and ``reason``."""
        return REJECTS.of() if self._results.rejects is None else self._results.rejects

    @property
    def reference(self) -> Reference:
        """The reference that scored it. Raises `InputError` if that has been moved, or is not recorded."""
        if not (stored := self._finished.record.reference):
            raise InputError(f"{self.location} does not record where its reference is.")
        if not (saved := self._finished.reference()):
            location = urls.resolve(stored.location, self.location)
            raise InputError(f"The run's reference is no longer at {location}, or has been replaced.")
        return Reference(saved.url)

    def maps(self, dataset: str) -> dict[str, Maps]:
        """Read all the maps of one dataset.

        Parameters
        ----------
        dataset
            A simulation's name, ``observed`` or ``twins``.

        Returns
        -------
        dict of Maps
            By ID.

        Raises
        ------
        InputError
            If there is no such dataset, or its maps are not stored.
        """
        if dataset in (OBSERVED, TWINS):
            return self.reference.maps(dataset)
        if dataset not in (names := list(self.ranking["dataset"])):
            known = listed([OBSERVED, TWINS, *names], most=30)
            raise InputError(f"The run has no dataset named {dataset!r}. It has {known}.")
        if not (folders := self._finished.shards(dataset)):
            raise InputError(
                f"The maps of {dataset} are not stored. A run keeps them under work/, and running its study "
                "again restores them; `llr compare` has none."
            )
        return MapsById(StoredScores(folders).maps(dataset))

    def _title(self) -> str:
        return f"Run {self.location!r}"


def load(out: str | PathLike[str]) -> Run:
    """Open a finished run. Nothing is computed or written, and every file is checked as it is read.

    Parameters
    ----------
    out
        The ``--out`` of ``llr run``, ``evaluate``, ``demo`` or ``compare``: a path or a bucket's URL.

    Returns
    -------
    Run
        Its tables, as they were stored. A run of release 0.1.0 has no ``separation``, and the tables that
        have been added since are empty. ``run.reference.compare(run.scores)`` judges its scores again.

    Raises
    ------
    InputError
        If the folder holds no finished run, or a table is damaged.
    """
    return Run(FinishedRun(urls.resolve(fspath(out))))
