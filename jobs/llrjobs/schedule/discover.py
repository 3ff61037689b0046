"""Deciding which releases to score. All that is remembered lies beside the results."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from importlib.metadata import version
from typing import Literal

from pydantic import BaseModel, ValidationError

from llrcore.errors import DamagedFileError, InputError, LlrError
from llrcore.io import urls, versions
from llrcore.io.lock import holding
from llrcore.io.manifest import FORMAT_VERSION, digest, read_note, write_note
from llrcore.observe.recipes import METHOD_VERSION
from llrcore.reference import SavedReference
from llrjobs.pipeline.plan import Plan, take_up
from llrjobs.pipeline.planner import Planner
from llrjobs.schedule.releases import MARKER, Release, list_releases
from llrjobs.study.settings import load_study, locations
from llrjobs.telemetry.logs import event, without_secrets
from llrjobs.telemetry.metrics import schedule_failed

State = Literal["scored", "due", "waiting", "failed"]

_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._+-]{0,62}")
"""Names become workflow parameters, folders and metric labels."""


@dataclass(frozen=True)
class Standing:
    """Where one release stands. One that is ``scored`` or ``due`` has a plan."""

    release: Release
    state: State
    reason: str = ""
    plan: Plan | None = None


class _Attempt(BaseModel, frozen=True):
    """The version of a release that was last taken up, with its plan or else what is wrong with it."""

    content: str
    marked: str
    software: str
    plan: str = ""
    error: str = ""


class Watch:
    """The releases under ``prefix``, scored against one reference. Each reference has its own ``folder``."""

    def __init__(self, prefix: str, *, reference: str, out: str) -> None:
        self._prefix, self.out = urls.resolve(prefix), out
        if f"{self.out}/".startswith(f"{self._prefix}/"):
            raise InputError(
                "--out lies among the releases, where it would be taken for one. Choose another."
            )
        # A packed reference is unpacked where every pod and every later run finds it.
        self.reference = SavedReference.at(reference, cache=f"{self.out}/work/references")
        self.folder = f"{self.out}/{self.reference.key}"
        # Trained again on a GPU, a reference has other networks under the same key and at the same place.
        content = self.reference.folder.checksum
        self._software = f"{version('galaxy-llr')}/{METHOD_VERSION}/{FORMAT_VERSION}/{content}"

    def discover(self, *, plan_new: bool = True) -> list[Standing]:
        """Plan each new or changed release. It is then ``due``, as is one whose scoring was cut short."""
        entries = []
        for release in self._releases():
            entry = self._entry(release, plan_new=plan_new)
            event("Release found", release=release.name, state=entry.state, reason=entry.reason)
            entries.append(entry)
        return entries

    def conclude(self) -> list[Standing]:
        """Say what became of the releases, once those that were due have had their turn."""
        cut_short = "Its scoring did not finish, and will be tried again. The log of the run says why."
        return [
            Standing(entry.release, "failed", cut_short) if entry.state == "due" else entry
            for entry in self.discover(plan_new=False)
        ]

    def _releases(self) -> list[Release]:
        """List them, without reading again the files on disk that have not changed."""
        earlier = read_note(url := f"{self.out}/work/ledger") or {}
        with versions.noting(earlier) as ledger:
            releases = list_releases(self._prefix)
        if digest(ledger) != digest(earlier):
            write_note(url, ledger)
        return releases

    def _entry(self, release: Release, *, plan_new: bool) -> Standing:
        waiting = partial(Standing, release, "waiting")
        if not _NAME.fullmatch(release.name):
            return Standing(release, "failed", "Rename it: a name has up to 63 letters, digits and . _ + -")
        if release.incomplete:
            return waiting(release.incomplete)

        last = None
        with suppress(urls.MissingFileError, ValidationError):
            last = _Attempt.model_validate_json(urls.read(self._record(release)))
        # A deletion or a moved link leaves no file newer than the marker.
        if last and last.marked == release.marked and last.content != release.content:
            return waiting(f"It changed after {MARKER} was written. Write {MARKER} again.")
        if not last or (last.marked, last.software) != (release.marked, self._software):
            if not plan_new:
                return waiting("It arrived or changed during this run; the next scores it.")
            return self._attempt(release)
        if last.error:
            return Standing(release, "failed", last.error)
        # Its plan may have been deleted or moved. A new one finds the results that are there.
        if last.plan.startswith(f"{self._out_of(release)}/"):
            with suppress(DamagedFileError, ValidationError):
                if (plan := Plan.load(last.plan)).reference_url == self.reference.url:
                    return _standing(release, plan)
        return self._attempt(release)

    def _attempt(self, release: Release) -> Standing:
        """Plan a release. Only a fault of its own is recorded, so any other is met again by the next run."""
        attempt = partial(_Attempt, content=release.content, marked=release.marked, software=self._software)
        try:
            plan = take_up(self._out_of(release), partial(self._plan, release))
        except Exception as error:  # noqa: BLE001  No release may stop the others.
            reason = without_secrets(str(error) if isinstance(error, LlrError) else repr(error))
            if isinstance(error, InputError) and not isinstance(error, DamagedFileError):
                urls.write(self._record(release), attempt(error=reason).model_dump_json().encode())
            return Standing(release, "failed", reason)
        urls.write(self._record(release), attempt(plan=plan.url).model_dump_json().encode())
        return _standing(release, plan)

    def _record(self, release: Release) -> str:
        return f"{self.folder}/attempts/{release.name}.json"

    def _out_of(self, release: Release) -> str:
        return f"{self.folder}/releases/{release.name}"

    def _plan(self, release: Release) -> Plan:
        study = load_study(release.study_url)
        inside = f"{urls.resolve_pattern('.', release.url)}/", f"{release.url}/"
        for simulation in study.simulations.values():
            for _, location in locations(simulation):
                if not location.startswith(inside):
                    raise InputError(f"{location} is outside the release, where no change would be noticed.")
        plan = Planner(study, self._out_of(release), self.reference.url, check=True).plan()
        urls.remove(plan.failure_url)
        return plan


def _standing(release: Release, plan: Plan) -> Standing:
    if all(plan.tasks[step][0].is_done() for step in ("compare", "report")):
        return Standing(release, "scored", plan=plan)
    with suppress(urls.MissingFileError):
        return Standing(release, "failed", urls.read(plan.failure_url).decode())
    return Standing(release, "due", plan=plan)


@contextmanager
def watching(prefix: str, *, reference: str, out: str) -> Iterator[Watch]:
    """Hold ``out`` and give the watch. A failure goes to Prometheus: its workflow has no exit handler."""
    out = urls.resolve(out)
    try:
        watch = Watch(prefix, reference=reference, out=out)
        with holding(out):
            yield watch
    except Exception:
        schedule_failed(out)
        raise


def plans(entries: Sequence[Standing], state: State) -> dict[Release, Plan]:
    """Return the plans of the releases that are ``scored``, or of those that are ``due``."""
    return {entry.release: entry.plan for entry in entries if entry.state == state and entry.plan}
