"""A finished run's results: the `Record` that its report stores, and reading them without study or plan."""

import glob
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import fields, replace
from functools import cached_property
from typing import Any

from pydantic import BaseModel

from llrcore.columns import OBSERVED, REFERENCE, TWINS
from llrcore.errors import DamagedFileError, InputError
from llrcore.io import urls
from llrcore.io.manifest import MANIFEST, Folder, digest
from llrcore.model.maps import Maps
from llrcore.reference import SavedReference
from llrcore.rejects import REJECTS
from llrcore.report.inputs import Analysis, Results
from llrcore.shards import CONTROL_SCORES, PROFILES, SCORES, StoredScores
from llrcore.stats.comparison import Comparison
from llrjobs.pipeline.graph import SELECT
from llrjobs.pipeline.plan import REPORT_MANIFEST

RECORD = "figures/source/provenance"
COPIES = {"scores": "figures/source/scores", "control_scores": "figures/source/control_scores"}
"""Where ``llr compare`` keeps the tables that it was given. A run has them in ``tables/``."""


class Stored(BaseModel, frozen=True):
    """A folder and its key. One under ``--out`` is named from there, so that a run may be moved."""

    location: str
    key: str

    @classmethod
    def under(cls, out: str, url: str, key: str) -> "Stored":
        return cls(location=url.removeprefix(f"{out}/"), key=key)


class Record(BaseModel, frozen=True):
    """What a report was drawn from, beside ``tables/``. ``shards`` hold each simulation's maps."""

    name: str
    analysis: Analysis
    seed: int
    provenance: dict[str, Any]
    reference: Stored | None = None
    shards: dict[str, list[Stored]] = {}


def results_of(record: Record, tables: Folder, report: Folder | None = None) -> Results:
    """Read a run's tables, or those of ``llr compare`` with the copies in its ``report``."""
    stored = [one.name for one in fields(Comparison) if f"{one.name}.parquet" in tables.files]
    comparison = Comparison(**{name: tables.read_table(name) for name in stored})
    parts = {"scores": SCORES.of()}
    for schema in (SCORES, CONTROL_SCORES, REJECTS):
        if f"{schema.name}.parquet" in tables.files:
            parts[schema.name] = schema.read(tables)
        elif report and f"{COPIES.get(schema.name)}.parquet" in report.files:
            parts[schema.name] = report.read_table(COPIES[schema.name])
    described = record.model_dump(include={"name", "seed", "provenance"})
    return Results(comparison=comparison, analysis=record.analysis, **described, **parts)


def with_maps(results: Results, reference: SavedReference | None, shards: Sequence[Folder]) -> Results:
    """Add the maps and training curves of a reference, if it is still there, and the maps of these shards."""
    stored = StoredScores([*(reference.held_out().folders if reference else ()), *shards])

    def load_maps(dataset: str, ids: Sequence[str]) -> Maps:
        """Single maps are read without a checksum, and another reference's may lie at the same places."""
        if reference and not ((now := Folder.find(reference.url)) and now.files == reference.folder.files):
            raise InputError(f"{reference.location} has been moved or replaced since it was opened.")
        return stored.some_maps(dataset, ids)

    return replace(
        results,
        profiles=stored.profiles() if stored.folders else PROFILES.of(),
        load_maps=load_maps,
        history=reference.history() if reference else None,
    )


class FinishedRun:
    """The ``--out`` of a run or a comparison. Raises `InputError` if it is neither, or has not finished."""

    def __init__(self, url: str) -> None:
        report, tables = Folder.find(url, REPORT_MANIFEST), Folder.find(f"{url}/tables")
        if not report or not tables or report.key != tables.key:
            raise InputError(
                f"{url} holds no finished run. Give the --out of `llr run`, `evaluate` or `compare`."
            )
        self.url, self.key, self._report, self._tables = url, report.key, report, tables
        self.is_current = f"{RECORD}.json" in report.files
        """False for the results of release 0.1.0, which have no separations, evidence or findings."""

    @cached_property
    def record(self) -> Record:
        if self.is_current:
            return Record.model_validate(self._report.read_json(RECORD))
        for manifest in urls.find(f"{glob.escape(self.url)}/work/{SELECT}/*/{MANIFEST}"):
            with suppress(DamagedFileError):
                plan = Folder(urls.parent(manifest.url)).read_json("plan")
                if plan["tasks"]["compare"][0]["key"] == self.key:
                    return _record_of(plan)
        return Record(name=urls.name(self.url), analysis=Analysis(), seed=0, provenance={})

    @cached_property
    def results(self) -> Results:
        """Its tables."""
        return results_of(self.record, self._tables, self._report)

    def with_maps(self, results: Results) -> Results:
        """Add whatever maps it still has."""
        if not self.record.reference:
            return results
        shards, reference = {name: self.shards(name) for name in self.record.shards}, self.reference()
        lost = [name for name, found in shards.items() if not found] + [OBSERVED, TWINS] * (not reference)
        kept = [folder for found in shards.values() for folder in found]
        return replace(with_maps(results, reference, kept), without_maps=frozenset(lost))

    def reference(self) -> SavedReference | None:
        """Open the reference that scored it, unless that has been moved or replaced."""
        folder = self.record.reference and self._still_whole(self.record.reference)
        return saved if folder and self._was_scored_by((saved := SavedReference(folder)).id) else None

    def shards(self, simulation: str) -> list[Folder]:
        """Open all the folders of a simulation's maps, or none if any is gone."""
        stored = self.record.shards.get(simulation, [])
        found = [folder for folder in map(self._still_whole, stored) if folder]
        are_its_own = all(map(self._was_scored_by, map(digest, StoredScores(found).networks())))
        return found if len(found) == len(stored) and are_its_own else []

    def _was_scored_by(self, networks: str) -> bool:
        """Training again on a GPU gives other networks, and so other maps, under the same keys."""
        return set(self.results.scores.get(REFERENCE, ())) <= {networks}

    def _still_whole(self, stored: Stored) -> Folder | None:
        with suppress(DamagedFileError):
            if (folder := Folder.find(urls.resolve(stored.location, self.url))) and folder.key == stored.key:
                folder.check_sizes()
                return folder
        return None


def _record_of(plan: dict[str, Any]) -> Record:
    """Release 0.1.0 kept these facts only in its plan."""
    study, out, scored = plan["study"], plan["out"], plan["tasks"]["score"]
    return Record(
        **{key: study[key] for key in ("name", "analysis", "seed")},
        provenance={"study": study, "reference": plan["method"]},
        reference=Stored.under(out, plan["reference"], plan["reference_key"]),
        shards={
            name: [Stored.under(out, one["folder"], one["key"]) for one in scored if one["dataset"] == name]
            for name in study["simulations"]
        },
    )
