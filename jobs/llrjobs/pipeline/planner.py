"""Turning a study into a plan.

A task's key hashes everything that its results depend on, and names its folder under ``work/``. So a rerun
finds finished work, and changed inputs lead to new folders. What follows from a whole dataset is keyed by
the dataset and not by its shards, so resharding trains nothing again.
"""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from importlib.metadata import version
from typing import Any

import pandas as pd

from llrcore.columns import OBSERVED, SKY
from llrcore.errors import DamagedFileError, InputError, UnusableImageError
from llrcore.io.frames import stack
from llrcore.io.manifest import Folder, FolderWriter, digest
from llrcore.model.spec import network_spec, schedule
from llrcore.seeds import stable_fraction, stable_hash
from llrcore.simulations import read_simulated
from llrjobs.pipeline.graph import STEPS
from llrjobs.pipeline.inputs.reading import measure_softening_nmgy, read_galaxy
from llrjobs.pipeline.inputs.selection import Selection, select_galaxies, select_sky
from llrjobs.pipeline.plan import (
    METHOD_VERSION,
    NETWORKS,
    REPORT_MANIFEST,
    Method,
    Plan,
    Task,
    open_reference,
    read_method,
    require_replaceable,
)
from llrjobs.pipeline.rejects import check_losses
from llrjobs.study.settings import Study
from llrjobs.telemetry.logs import log

_MOST_SAMPLED = 1024
_REPEATED_FRACTION = 0.25
_FIELDS_PER_SHARD, _MOST_SKY_SHARDS = 4, 64


def for_reference(study: Study, url: str) -> tuple[Study, Method]:
    """Return a study's simulations under a saved reference's settings, and its method. Nothing is written.

    Raises
    ------
    InputError
        If the study cannot be scored against that reference.
    """
    method = read_method(open_reference(url))
    if not study.simulations:
        raise InputError("The study has no `simulations` to evaluate.")
    method.require_agreement(study)
    if study.analysis.second_opinion and not method.second_opinion:
        raise InputError("`second_opinion` needs a reference that was made with it.")
    saved = {key: getattr(method, key) for key in ("recipe", "size", "survey")}
    seed = study.seed if "seed" in study.model_fields_set else method.seed
    return study.model_copy(update={"observed": (), SKY: (), "seed": seed, **saved}), method


def result_tasks(key: str, out: str, *, tables: Sequence[str]) -> dict[str, Task]:
    """Return the tasks of `compare` and `report`. Refuse now a user's file named as the page or a table."""
    compare = Task(key=key, folder=f"{out}/tables", out=out)
    report = Task(key=key, folder=out, manifest=REPORT_MANIFEST, out=out)
    compare.output().require_room(f"{name}.csv" for name in tables)
    report.output().require_room(["report.html"])
    return {"compare": compare, "report": report}


class Planner:
    """Builds the plan of one study. Call `train` or `evaluate`, once."""

    def __init__(self, study: Study, out: str) -> None:
        self._study, self._out = study, out
        self._tasks: dict[str, list[Task]] = {step: [] for step in STEPS}
        self._tables: dict[str, pd.DataFrame] = {}
        self._inputs: dict[str, dict[str, int | str]] = {}
        self._selections: dict[str, Selection] = {}

    def train(self, *, replace_reference: bool) -> Plan:
        """Plan a whole study. If ``--out`` already has its reference, only the simulations are planned."""
        study, url = self._study, f"{self._out}/reference"
        if not (study.observed and (study.sky or any(entry.fields for entry in study.observed))):
            raise InputError(
                "A study needs `observed`, and `sky` unless its galaxies are cut from `fields`. "
                "To use a saved reference, run `llr evaluate`."
            )
        observed = self._select(OBSERVED)
        method = self._plan_observed(observed.files, self._plan_sky(observed))
        key = digest(method.model_dump(mode="json"), observed.catalog, observed.rejects)
        reference = Task(key=key, folder=url, out=self._out, replace=replace_reference)
        if reference.is_done(warn=True):
            self._tasks = {step: [] for step in STEPS}
        else:
            require_replaceable(reference)
            reference.output().require_room()
            self._tasks["reference"].append(reference)
        return self._finish(method, url, key)

    def evaluate(self, url: str) -> Plan:
        """Plan the scoring of the study's simulations against a saved reference."""
        self._study, method = for_reference(self._study, url)
        if Folder.find(f"{self._out}/reference"):
            raise InputError(
                f"{self._out} holds the results of a run, which this would replace. Choose another --out."
            )
        reference = open_reference(url)
        reference.check_contents()
        return self._finish(method, url, reference.key)

    def _plan_sky(self, observed: Selection) -> str:
        study = self._study
        fields = select_sky(study, observed).assign(
            patches=lambda rows: math.ceil(study.sky_patches / len(rows))
        )
        settings = (METHOD_VERSION, study.survey.model_dump(exclude={"name"}), study.seed, study.recipe)
        self._fan_out("sky", SKY, fields, max(_FIELDS_PER_SHARD, len(fields) / _MOST_SKY_SHARDS), settings)
        self._inputs[SKY] = {"files": len(fields), "digest": digest(fields)}
        return digest(settings, fields)

    def _plan_observed(self, files: pd.DataFrame, sky_key: str) -> Method:
        study = self._study
        for row in files.drop_duplicates("entry").itertuples():
            with suppress(UnusableImageError):  # a missing setting stops the run before any work is done
                read_galaxy(row, study)
        softening_nmgy = study.survey.softening_nmgy or measure_softening_nmgy(files, study)
        # Controls use a sample of each split. Its rate moves in halves, so one more image rarely changes it.
        rate = 1 / files.groupby("split")["id"].transform(lambda ids: _power_of_two(len(ids) / _MOST_SAMPLED))
        files = files.assign(sampled=_fractions(files, "sampled") < rate)

        changes = study.training.model_dump(exclude={"pairs"}, exclude_none=True)
        budget = replace(schedule(study.recipe, study.size), **changes)
        seeds = tuple(
            range(study.seed, study.seed + (study.training.pairs or (3 if study.size == "full" else 1)))
        )
        pixels_key = digest(sky_key, softening_nmgy, files)
        network = (pixels_key, asdict(network_spec(study.recipe, study.size, sky_rms=0)), asdict(budget))
        method = Method(
            version=METHOD_VERSION,
            recipe=study.recipe,
            size=study.size,
            survey=study.survey,
            softening_nmgy=softening_nmgy,
            seed=study.seed,
            training_seeds=seeds,
            schedule=budget,
            second_opinion=study.analysis.second_opinion,
            pixels_key=pixels_key,
            networks_key=digest(network, seeds),
        )
        settings = (sky_key, softening_nmgy, method.second_opinion)
        self._fan_out("prepare-observed", OBSERVED, files, study.shard_size, settings)
        self._add("calibrate", (pixels_key, self._selections[OBSERVED].rejects, study.max_reject_fraction))
        for seed in seeds:
            for name in NETWORKS:
                self._add("train", (network, name, seed), network=name, seed=seed, work=budget.steps)
        return method

    def _finish(self, method: Method, reference: str, reference_key: str) -> Plan:
        study = self._study
        for name, entry in study.simulations.items():
            files = self._select(name).files
            with suppress(UnusableImageError):  # a missing setting stops the run before any work is done
                read_simulated(files["source"].iloc[0], entry, study.survey, files["id"].iloc[0])
            files = files.assign(repeated=_fractions(files, "repeated") < _REPEATED_FRACTION)
            settings = (METHOD_VERSION, method.pixels_key, study.seed, study.analysis.second_opinion, name)
            self._fan_out("prepare-simulations", name, files, study.shard_size, settings)
        for task in self._tasks["prepare-observed"] + self._tasks["prepare-simulations"]:
            self._add(
                "score",
                (task.key, method.networks_key),
                dataset=task.dataset,
                prepared=task.folder,
                work=task.work,
            )

        selections = self._selections
        self._tables["rejects"] = stack(one.rejects for one in selections.values())
        self._tables |= {f"catalogs/{digest(name)}": one.catalog for name, one in selections.items()}
        simulated = [task.key for task in self._tasks["score"] if task.dataset != OBSERVED]
        described = (
            study.model_dump(mode="json", exclude={"fetch"}),
            [(one.catalog, one.rejects) for one in selections.values()],
        )
        key = digest(version("galaxy-llr"), reference_key, simulated, described)
        for step, task in result_tasks(key, self._out, tables=("scores", "ranking")).items():
            self._tasks[step].append(task)
            if self._tasks["reference"]:  # built again, it may not have the networks that gave these results
                task.output().withdraw()

        key = digest(
            reference, {step: [task.model_dump() for task in tasks] for step, tasks in self._tasks.items()}
        )
        plan = Plan(
            url=f"{self._out}/work/select/{key}",
            out=self._out,
            reference=reference,
            reference_key=reference_key,
            study=study,
            method=method,
            inputs=self._inputs,
            notes=tuple(note for one in selections.values() for note in one.notes),
            tasks={step: tuple(tasks) for step, tasks in self._tasks.items()},
        )
        if not _is_stored(plan):
            writer = FolderWriter(plan.url, key)
            for name, table in self._tables.items():
                writer.write_table(name, table)
            writer.write_json("plan", plan.model_dump(mode="json"))
            writer.finish()
        return plan

    def _select(self, dataset: str) -> Selection:
        selection = self._selections[dataset] = select_galaxies(self._study, dataset)
        self._inputs[dataset] = {"files": selection.count, "digest": digest(selection.files)}
        check_losses(
            selection.rejects,
            {dataset: selection.count},
            limit=self._study.max_reject_fraction,
            out=self._out,
        )
        return selection

    def _fan_out(
        self, step: str, dataset: str, files: pd.DataFrame, per_shard: float, settings: object
    ) -> None:
        count = _power_of_two(len(files) / per_shard)
        for _, rows in files.groupby(files["shard"].map(lambda name: stable_hash("shard", name) % count)):
            task = self._add(step, (settings, rows), dataset=dataset, work=len(rows))
            self._tables[f"files/{task.key}"] = rows

    def _add(self, step: str, depends_on: object, **details: Any) -> Task:
        key = digest(step, depends_on)
        self._tasks[step].append(Task(key=key, folder=f"{self._out}/work/{step}/{key}", **details))
        return self._tasks[step][-1]


def _is_stored(plan: Plan) -> bool:
    try:
        if found := Folder.find(plan.url):
            found.check_contents()
    except DamagedFileError as error:
        log.warning("%s Rebuilding it.", error.finding)
        return False
    return found is not None


def _power_of_two(at_least: float) -> int:
    return 1 << math.ceil(math.log2(max(at_least, 1)))


def _fractions(files: pd.DataFrame, purpose: str) -> pd.Series:
    return pd.Series([stable_fraction(purpose, name) for name in files["galaxy_id"]], files.index, "float64")
