"""The plan: every task of one run, with the key of its inputs and the folder of its results."""

from collections.abc import Callable, Mapping
from functools import cached_property
from typing import NamedTuple, TypeVar

import pandas as pd
from pydantic import BaseModel

from llrcore.columns import OBSERVED
from llrcore.errors import DamagedFileError, InputError
from llrcore.findings import Finding
from llrcore.io import urls, versions
from llrcore.io.lock import holding
from llrcore.io.manifest import MANIFEST, Folder, FolderWriter, digest, read_note, write_note
from llrcore.io.outputs import OutputWriter
from llrcore.reference import CATALOG, Method, Part, Reference, SavedReference, network_name
from llrcore.rejects import REJECTS
from llrcore.settings import Settings
from llrcore.shards import StoredScores
from llrjobs.pipeline.graph import SELECT, STEPS
from llrjobs.pipeline.inputs.records import Record, decoded
from llrjobs.study.settings import Study
from llrjobs.telemetry.logs import log

REPORT_MANIFEST = "figures/manifest.json"
Advance = Callable[[int], None]
_Record = TypeVar("_Record", bound=Record)


def holds_table(out: str, name: str) -> bool:
    """Say whether a run has written a table under ``out``."""
    return f"{name}.parquet" in OutputWriter(f"{out}/tables", "", out=out).earlier_names()


class Latest(NamedTuple):
    """The name of the plan that an ``--out`` last took up, and the key of its results."""

    plan: str
    key: str


def latest_run(out: str) -> Latest | None:
    return Latest(*note) if (note := read_note(f"{out}/work/latest")) else None


class Task(Settings):
    """One run of one step. ``work`` is its share of a progress bar; the last fields say what it works on.

    ``out`` is set if its folder is one that users see, and is the ``--out`` that holds it.
    """

    key: str
    folder: str
    manifest: str = MANIFEST
    out: str = ""
    work: int = 1
    dataset: str = ""
    prepared: str = ""
    network: str = ""
    seed: int = 0
    replace: bool = False

    def is_done(self, *, warn: bool = False) -> bool:
        """Say whether results for exactly these inputs are stored whole, and ``warn`` of a damaged file.

        What users see is read in full. Of other files only the sizes are checked, until a step reads them.
        """
        try:
            found = Folder.find(self.folder, self.manifest)
            if found is None or found.key != self.key:
                return False
            (found.check_contents if self.out else found.check_sizes)()
        except DamagedFileError as error:
            if warn:
                log.warning("%s Rebuilding it.", error.finding)
            return False
        return True

    def results(self) -> Folder:
        """Open its results."""
        return open_results(self.folder, self.key, self.manifest)

    def output(self) -> OutputWriter:
        """Return the writer of a folder that users see."""
        return OutputWriter(self.folder, self.key, self.manifest, out=self.out)

    def writer(self) -> FolderWriter:
        return self.output() if self.out else FolderWriter(self.folder, self.key, self.manifest)


def open_results(url: str, key: str | None = None, manifest: str = MANIFEST) -> Folder:
    """Open what an earlier step has stored, and refuse what has been replaced since ``key`` was planned."""
    if not (found := Folder.find(url, manifest)):
        raise DamagedFileError(f"{url}/{manifest}", "it is missing, or its step has not run")
    if key and found.key != key:
        raise InputError(f"{url} is not the one that this run was planned for. Start the run again.")
    return found


def require_replaceable(reference: Task) -> None:
    """Refuse to write a reference over a different one, whole or damaged, unless the user has said so."""
    if not reference.replace and reference.output().earlier_key() not in (None, reference.key):
        raise InputError(
            f"{reference.folder} was made from other images or settings. Pass --replace-reference to replace "
            "it, choose another --out, or run `llr evaluate` to score against it as it is."
        )


class Plan(BaseModel, frozen=True):
    """What `select` decided. ``url`` is its own folder, which also holds each task's records."""

    url: str
    out: str
    reference_url: str
    reference_key: str
    study: Study
    method: Method
    inputs: dict[str, dict[str, int | str]]
    """For each dataset: the number of ``files`` selected, and a ``digest`` of them."""
    findings: tuple[Finding, ...]
    tasks: dict[str, tuple[Task, ...]]

    @classmethod
    def load(cls, url: str) -> "Plan":
        return cls.model_validate(open_results(url).read_json("plan"))

    @classmethod
    def latest(cls, out: str) -> "Plan | None":
        """Open the plan that an ``--out`` last took up."""
        return cls.load(f"{out}/work/{SELECT}/{found.plan}") if (found := latest_run(out)) else None

    @property
    def key(self) -> str:
        """The key of its results. A plan to resume the same study has the same."""
        return self.tasks["compare"][0].key

    def claim(self) -> None:
        """Make this the latest plan of its ``out``. The steps of any run for other results then stop."""
        if latest_run(self.out) != (claim := Latest(urls.name(self.url), self.key)):
            write_note(f"{self.out}/work/latest", claim)

    def require_latest(self) -> None:
        if (found := latest_run(self.out)) and found.key != self.key:
            raise InputError(
                f"{self.out} has been taken over by another run, so this one stops. Start it again to "
                "take the folder back, or choose another --out."
            )

    def require_results(self) -> None:
        """Refuse tables or a report that another run has written."""
        for step in ("compare", "report"):
            self.tasks[step][0].results()

    @cached_property
    def ledger(self) -> versions.Ledger:
        """The files on disk that it was keyed by, if `take_up` made it."""
        return read_note(f"{self.url}/ledger") or {}

    @cached_property
    def folder(self) -> Folder:
        return open_results(self.url)

    @property
    def failure_url(self) -> str:
        return f"{self.url}/failure.txt"

    def records(self, task: Task, kind: type[_Record]) -> list[_Record]:
        """Return the galaxies or fields that a task reads."""
        return decoded(self.folder.read(f"records/{task.key}.json"))

    def catalog(self, dataset: str) -> pd.DataFrame:
        """Return a dataset's catalogue, with a row for each image."""
        return CATALOG.read(self.folder.inside(digest(dataset)))

    def selection_rejects(self, *datasets: str) -> pd.DataFrame:
        """Return the files of some datasets that were rejected for their names or positions."""
        rejects = REJECTS.read(self.folder)
        return rejects[rejects["dataset"].isin(datasets)]

    def saved(self) -> SavedReference:
        """Open the finished reference."""
        return SavedReference(open_results(self.reference_url, self.reference_key))

    @cached_property
    def reference(self) -> Reference:
        """The saved reference or, if this run builds it, as much of it as earlier steps have made."""
        return Reference(self.method, self._parts)

    def simulated(self) -> StoredScores:
        """Open the scores of the simulations."""
        return StoredScores([task.results() for task in self.tasks["score"] if task.dataset != OBSERVED])

    def takes_whole_node(self, step: str) -> bool:
        """Say whether each task of a step uses every core and GPU that it finds."""
        return STEPS[step].networks and self.method.size == "full"

    def _parts(self, part: Part) -> Mapping[str, Folder]:
        if not self.tasks["reference"]:
            return self.saved().parts(part)
        if part == "networks":
            return {network_name(task.network, task.seed): task.results() for task in self.tasks["train"]}
        held_out = [task for task in self.tasks["score"] if task.dataset == OBSERVED]
        tasks = {"sky": self.tasks["sky"], "calibration": self.tasks["calibrate"], "scores": held_out}[part]
        return {str(number): task.results() for number, task in enumerate(tasks)}


def take_up(out: str, make: Callable[[], Plan], share: str = "") -> Plan:
    """Make a plan while holding ``out``, and claim it. Unchanged inputs are not hashed again."""
    with holding(out, share):
        found = latest_run(out)
        earlier = found and read_note(f"{out}/work/{SELECT}/{found.plan}/ledger")
        with versions.noting(earlier or {}) as ledger:
            plan = make()
        if ledger:
            write_note(f"{plan.url}/ledger", ledger)
        plan.claim()
    return plan


def require_networks(scored: StoredScores, reference: Reference) -> None:
    """Refuse scored shards whose networks have been trained again since, and mark them all as unfinished."""
    current, shards = reference.checksums(), zip(scored.folders, scored.networks(), strict=True)
    stale = [folder.url for folder, used in shards if used != current]
    for url in stale:
        urls.remove(f"{url}/{MANIFEST}")
    if stale:
        raise DamagedFileError(f"{stale[0]}/networks.json", "its shard was scored by earlier networks")
