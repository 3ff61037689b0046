"""Listing every input of a study, reading a sample of each and running the checks."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd

from llrcore.checks import listing, measuring
from llrcore.checks.inputs import Inputs, Reading, pooled
from llrcore.checks.registry import run_checks
from llrcore.columns import MASS, OBSERVED, SKY
from llrcore.errors import InputError
from llrcore.findings import Finding, require_none_blocking
from llrcore.io import urls
from llrcore.observe.admission import Admission
from llrcore.observe.recipes import RECIPES
from llrcore.reference import Method, SavedReference
from llrcore.seeds import stable_hash
from llrcore.simulations.sources import id_prefix
from llrcore.stats.members import membership_findings
from llrjobs.pipeline.inputs.identities import unanswered_snapshots
from llrjobs.pipeline.inputs.records import records_of
from llrjobs.pipeline.inputs.selection import Selection, in_fields, select_galaxies, select_sky
from llrjobs.study.settings import SimulationEntry, Study

_GLANCE, CLOSE_LOOK = 6, 32
"""How many galaxies of each dataset are read."""
_UNREADABLE = "unreadable_input"
_VERDICT_ONLY = ("suspect_unit", "conditions_unlike_observed")
"""Blocking findings that let a run go on, since its scores are still of use."""
_FORETOLD = ("too_few_galaxies", "too_many_rejects")
"""What a run finds for itself, from every image."""
_GALAXIES_PER_FIELD = 4
"""A field takes far longer to read than a cutout, so it counts as this many."""


class Examination:
    """The inputs of a study or, with a ``reference``, its simulations. Each dataset is listed only once."""

    def __init__(self, study: Study, reference: str | None = None) -> None:
        self.reference = SavedReference.at(reference) if reference else None
        self.study = _for_reference(study, self.reference.method) if self.reference else study
        self.recipe = self.reference.method.recipe if self.reference else RECIPES[study.recipe]
        self._ignores_observed = bool(self.reference and study.observed)
        self.selections: dict[str, Selection] = {}
        if not (self.study.observed or self.study.simulations):
            raise InputError("The study has no `observed` galaxies and no `simulations`.")

    def select(self, dataset: str) -> Selection:
        if dataset not in self.selections:
            self.selections[dataset] = select_galaxies(self.study, dataset)
        return self.selections[dataset]

    @cached_property
    def sky(self) -> pd.DataFrame:
        return select_sky(self.study, self.select(OBSERVED))

    def look(self, count: int = CLOSE_LOOK) -> tuple[Inputs, list[Finding]]:
        """Read about ``count`` galaxies of each dataset and check them. An error in one hides no other's."""
        study, findings = self.study, list[Finding]()
        inputs = Inputs(survey=study.survey, max_reject_fraction=study.max_reject_fraction)
        if self.reference:
            self.reference.provenance()
            findings += self.reference.findings()
            if self._ignores_observed:
                message = "The study's `observed` galaxies are not used: the baseline is the reference's."
                findings.append(Finding(OBSERVED, "observed_ignored", "warning", message))
            inputs.readings.append(measuring.read_reference(self.reference))
            inputs.masses[OBSERVED] = _masses(self.reference.catalog())
        for dataset in [*([OBSERVED] if study.observed else []), *study.simulations]:
            try:
                selection = self.select(dataset)
                findings += _listed(dataset, selection, study)
                inputs.masses[dataset] = _masses(selection.catalog)
                (self._add_observed if dataset == OBSERVED else self._add_simulation)(inputs, dataset, count)
            except InputError as error:
                to_fetch = isinstance(error, urls.MissingFileError) and study.fetch
                hint = " If they are yet to be downloaded, run `llr fetch`." if to_fetch else ""
                findings.append(Finding(dataset, _UNREADABLE, "blocking", f"{error}{hint}"))
        galaxy_ids = {name: one.files["galaxy_id"] for name, one in self.selections.items()}
        findings += membership_findings(study.simulations, galaxy_ids)
        return inputs, findings + run_checks(inputs)

    def findings(self, *, refuse: bool) -> list[Finding]:
        """Return what a few files show or, if that is more than notes, what a close look does.

        A blocking finding raises `InputError`, unless it denies only the verdict. For a user who has chosen
        not to ``refuse`` it is a warning, unless an input cannot be read at all.
        """
        inputs, findings = self.look(_GLANCE)
        sampled = any(one.read < one.count for one in inputs.readings)
        doubts = [one for one in findings if one.severity != "note" or one.finding == "resampled_images"]
        if sampled and any(one.finding not in _FORETOLD for one in doubts):
            findings = self.look()[1]  # a few files may be unusual ones
        findings = [one for one in findings if one.finding not in _FORETOLD]
        if refuse:
            require_none_blocking(one for one in findings if one.finding not in _VERDICT_ONLY)
            return findings
        require_none_blocking(one for one in findings if one.finding == _UNREADABLE)
        return [replace(one, severity="warning") if one.severity == "blocking" else one for one in findings]

    def _add_simulation(self, inputs: Inputs, name: str, count: int) -> None:
        """Snapshots of one unit are checked together: at its own redshift, each may be unlike the survey."""
        selection, parts = self.select(name), list(self.study.simulations[name].parts.items())
        seen = self.reference.conditions if self.reference else measuring.conditions_like(inputs)
        admission = Admission(seen, self.study.survey, bool(self.recipe.rotations)) if seen else None
        by_unit: dict[object, list[Reading]] = {}
        for number, rows in selection.files.groupby("entry"):
            snapshot, part = parts[number]
            unit = part.unit, part.zero_point_mag
            alike = [k for k, (_, one) in enumerate(parts) if (one.unit, one.zero_point_mag) == unit]
            share = math.ceil(count * len(rows) / selection.files["entry"].isin(alike).sum())
            galaxies, source = (
                records_of(name, _spread(rows)[:share], self.study),
                part.source(self.study.survey, self.study.seed),
            )
            entry = {"dataset": name, "name": snapshot, "count": len(rows)}
            reading = measuring.read_simulated(
                galaxies, source, selection.catalog, recipe=self.recipe, admission=admission, **entry
            )
            by_unit.setdefault(unit, []).append(reading)
        for readings in by_unit.values():
            snapshots = f": snapshot {', '.join(one.name for one in readings)}" if len(by_unit) > 1 else ""
            inputs.readings.append(pooled(readings, name + snapshots))
        if inputs.masses[name].empty:
            inputs.masses[name] = inputs.values(name, MASS)

    def _add_observed(self, inputs: Inputs, dataset: str, count: int) -> None:
        study, observed, reader = self.study, self.select(dataset), self.study.reader()
        for name, rows, share in _by_entry(OBSERVED, observed.files, count):
            chosen, fields = _spread(rows), in_fields(rows, study)["file"].nunique()
            if fields:
                few = chosen["file"].unique()[: math.ceil(share / _GALAXIES_PER_FIELD)]
                chosen = chosen[chosen["file"].isin(few)]
            galaxies, entry = records_of(OBSERVED, chosen[:share], study), {"name": name, "count": len(rows)}
            reading = measuring.read_observed(
                galaxies, reader, observed.catalog, recipe=self.recipe, fields=fields, **entry
            )
            inputs.readings.append(reading)

        library, reader = self.sky, study.reader(sky=True)
        for name, rows, share in _by_entry(SKY, library, count):
            chosen = records_of(SKY, _spread(rows)[: math.ceil(share / (2 * _GALAXIES_PER_FIELD))], study)
            inputs.readings.append(measuring.read_fields(chosen, reader, name=name, count=len(rows)))


def _for_reference(study: Study, method: Method) -> Study:
    """Return a study's simulations under a reference's settings.

    Raises
    ------
    InputError
        If the study cannot be scored against that reference.
    """
    if not study.simulations:
        raise InputError("The study has no `simulations` to evaluate.")
    _require_agreement(study, method)
    if study.analysis.second_opinion and not method.second_opinion:
        raise InputError("`second_opinion` needs a reference that was made with it.")
    saved = {"recipe": method.recipe.name, "size": method.size, "survey": method.survey}
    seed = study.seed if "seed" in study.model_fields_set else method.seed
    return study.model_copy(update={"observed": (), SKY: (), "seed": seed, **saved})


def _require_agreement(study: Study, method: Method) -> None:
    """Refuse a study that states another recipe or survey. One that states none takes the reference's."""
    stated: dict[str, object] = {"recipe": study.recipe} if "recipe" in study.model_fields_set else {}
    if "survey" in study.model_fields_set:
        stated |= {key: getattr(study.survey, key) for key in ("band", "pixel_scale_arcsec", "preset")}
        stated |= study.survey.model_dump(
            include={"stamp_px", "softening_nmgy", "electrons_per_nmgy"}, exclude_unset=True
        )
    saved = dict(method.survey.model_dump(), recipe=method.recipe.name, softening_nmgy=method.softening_nmgy)
    for key, value in stated.items():
        if value is not None and str(value).lower() != str(saved[key]).lower():
            raise InputError(f"The study's {key} is {value}, but the reference's is {saved[key]}.")


def _masses(catalog: pd.DataFrame) -> pd.Series:
    return catalog.reindex(columns=[MASS])[MASS].dropna()


def _listed(dataset: str, selection: Selection, study: Study) -> list[Finding]:
    """Return what a dataset's names and numbers show."""
    files, rejects = selection.files, selection.rejects
    if files.empty and len(rejects):
        first = f"{rejects['source'].iloc[0]}: {rejects['reason'].iloc[0]}"
        raise InputError(f"{dataset}: all {len(rejects)} files are rejected. {first}.")
    judged = files[files["split"] == "test"] if dataset == OBSERVED else files
    return [
        *(() if dataset == OBSERVED else _unanswered(dataset, study.simulations[dataset], files)),
        *selection.notes,
        *listing.rejected_unread(dataset, rejects, selection.count, study.max_reject_fraction),
        *listing.too_few(dataset, judged["galaxy_id"].nunique()),
    ]


def _unanswered(dataset: str, entry: SimulationEntry, files: pd.DataFrame) -> Iterator[Finding]:
    """Ask which images are of one galaxy, where the study has not said."""
    for number, (snapshot, part) in enumerate(entry.parts.items()):
        rows = files[files["entry"] == number]
        ids, galaxy_ids = (rows[name].str.removeprefix(id_prefix(snapshot)) for name in ("id", "galaxy_id"))
        if part.images and not part.id_pattern and (ids == galaxy_ids).all():
            yield from listing.unanswered_views(dataset, ids, in_study=True)
    yield from unanswered_snapshots(dataset, entry, files)


def _spread(files: pd.DataFrame) -> pd.DataFrame:
    """Shuffle rows, so that the first are spread over a dataset. Those of one file stay together."""
    order = files["file"].map(lambda url: stable_hash("check", urls.name(url)))
    return files.iloc[np.argsort(order.to_numpy(), kind="stable")]


def _by_entry(dataset: str, files: pd.DataFrame, count: int) -> Iterator[tuple[str, pd.DataFrame, int]]:
    """Give each entry's name, rows and share of the sample."""
    entries = files["entry"].nunique()
    for number, rows in files.groupby("entry"):
        name = dataset if entries == 1 else f"{dataset}.{number}"
        yield name, rows, math.ceil(max(count / entries, count / 8))
