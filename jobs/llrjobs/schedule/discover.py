"""Deciding which releases to score. All that is remembered lies beside the results."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from importlib.metadata import version
from typing import Literal

from pydantic import BaseModel

from llrcore.errors import DamagedFileError, InputError
from llrcore.io import urls
from llrcore.io.manifest import FORMAT_VERSION
from llrcore.observe.recipes import METHOD_VERSION
from llrcore.reference import SavedReference
from llrjobs.pipeline.plan import Plan
from llrjobs.pipeline.planner import Planner
from llrjobs.schedule.releases import MARKER, Release, list_releases
from llrjobs.study.settings import load_study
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
    marked: float | None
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
        self.reference = SavedReference.at(urls.resolve(reference))
        self.folder = f"{self.out}/{self.reference.key}"

    def discover(self, *, plan_new: bool = True) -> list[Standing]:
        """Plan each new or changed release. It is then ``due``, as is one whose scoring was cut short."""
        entries = []
        for release in list_releases(self._prefix):
            try:
                entry = self._entry(release, plan_new=plan_new)
            except Exception as error:  # noqa: BLE001  No release may stop the others.
                entry = Standing(release, "failed", without_secrets(f"{type(error).__name__}: {error}"))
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

    def _entry(self, release: Release, *, plan_new: bool) -> Standing:
        waiting = partial(Standing, release, "waiting")
        if not _NAME.fullmatch(release.name):
            return Standing(release, "failed", "Rename it: a name has up to 63 letters, digits and . _ + -")
        if release.incomplete:
            return waiting(release.incomplete)

        record, last = f"{self.folder}/attempts/{release.name}.json", None
        with suppress(urls.MissingFileError):
            last = _Attempt.model_validate_json(urls.read(record))
        software = f"{version('galaxy-llr')}/{METHOD_VERSION}/{FORMAT_VERSION}"
        # A deletion leaves no file newer than the marker.
        if last and last.marked == release.marked and last.content != release.content:
            return waiting(f"It changed after {MARKER} was written. Write {MARKER} again.")
        if not last or (last.marked, last.software) != (release.marked, software):
            if not plan_new:
                return waiting("It arrived or changed during this run; the next scores it.")
            last = _Attempt(content=release.content, marked=release.marked, software=software)
            try:
                last = last.model_copy(update={"plan": self._plan(release).url})
            except DamagedFileError:
                raise  # the reference's fault, so the release is tried again
            except InputError as error:
                last = last.model_copy(update={"error": without_secrets(str(error))})
            urls.write(record, last.model_dump_json().encode())
        if last.error:
            return Standing(release, "failed", last.error)

        plan = Plan.load(last.plan)
        if all(plan.tasks[step][0].is_done() for step in ("compare", "report")):
            return Standing(release, "scored", plan=plan)
        with suppress(urls.MissingFileError):
            return Standing(release, "failed", urls.read(plan.failure_url).decode())
        return Standing(release, "due", plan=plan)

    def _plan(self, release: Release) -> Plan:
        study = load_study(release.study_url)
        inside = f"{urls.resolve_pattern('.', release.url)}/", f"{release.url}/"
        for simulation in study.simulations.values():
            for location in (simulation.images, simulation.psf, *simulation.catalog_paths.values()):
                if location and not location.startswith(inside):
                    raise InputError(f"{location} is outside the release, where no change would be noticed.")
        plan = Planner(study, f"{self.folder}/releases/{release.name}", self.reference.url, check=True).plan()
        urls.remove(plan.failure_url)
        return plan


@contextmanager
def watching(prefix: str, *, reference: str, out: str) -> Iterator[Watch]:
    """Give the watch, and report a failure to Prometheus: its workflow has no exit handler to do so."""
    out = urls.resolve(out)
    try:
        yield Watch(prefix, reference=reference, out=out)
    except Exception:
        schedule_failed(out)
        raise


def plans(entries: Sequence[Standing], state: State) -> dict[Release, Plan]:
    """Return the plans of the releases that are ``scored``, or of those that are ``due``."""
    return {entry.release: entry.plan for entry in entries if entry.state == state and entry.plan}
