"""galaxy-llr in a notebook: load a reference, score arrays, look at maps and compare tables."""

import warnings
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from os import PathLike, fspath
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from llrcore import columns
from llrcore.checks import measuring, recipes
from llrcore.checks.inputs import Inputs, Reading
from llrcore.checks.listing import views_in_table
from llrcore.checks.registry import run_checks
from llrcore.errors import InputError
from llrcore.findings import Finding, blocking_codes, findings_table
from llrcore.io import urls
from llrcore.io.fits.headers import band_name
from llrcore.io.frames import stack
from llrcore.model.maps import Maps
from llrcore.reference import SavedReference
from llrcore.rejects import Rejects, rejects_noted
from llrcore.scoring import Intake, score
from llrcore.shards import record_key
from llrcore.simulations.particles.measured import MEASURED, with_measured
from llrcore.simulations.particles.sources import in_memory
from llrcore.simulations.rendering.settings import Rendering
from llrcore.stats.comparison import Comparison, compare
from llrcore.stats.members import Description
from llrcore.surveys.settings import DeclaredMock, Survey
from llrjobs.particles import Particles
from llrjobs.pipeline.check.examination import CLOSE_LOOK
from llrjobs.study.settings import Study
from llrjobs.study.wrong_keys import validated

__all__ = ["Comparison", "Maps", "Reference", "Scored", "compare"]

_CHECK_EVERY = 8
_SAME_LLR_NATS = 0.05
_UNSIGNED = "Its scores do not name their reference. If it was another one, the verdict means nothing."


@dataclass(frozen=True)
class Scored:
    """``table`` has a row for each image and training seed, as ``tables/scores`` has; ``maps`` is by ID."""

    table: pd.DataFrame
    maps: dict[str, Maps]
    rejects: pd.DataFrame
    findings: pd.DataFrame


class _Keys(DeclaredMock, Description):
    """The keys of a study's simulation that arrays can have."""

    render: Rendering | None = None


@dataclass(frozen=True)
class _Batch:
    readings: list[Reading]
    scored: int
    lost: int


class Reference:
    """The ``reference`` folder of a finished run, at a path or URL. Only `score` loads the networks."""

    def __init__(self, location: str | PathLike[str]) -> None:
        self._saved = SavedReference.at(urls.resolve(fspath(location)))
        self._method = self._saved.method
        self._batches: list[tuple[pd.Series, _Batch]] = []
        """The LLRs that each call of `score` gave, and what the checks need of it."""

    @property
    def survey(self) -> Survey:
        """The survey that it learned, with its ``band`` and ``pixel_scale_arcsec``."""
        return self._method.survey

    @property
    def scores(self) -> pd.DataFrame:
        """The rows of its held-out galaxies, ``observed``, and of their ``twins``."""
        return self._saved.signed(self._saved.held_out().scores()).merge(
            self._saved.catalog(), how="left", on="id"
        )

    @property
    def findings(self) -> pd.DataFrame:
        """What was found of its observed galaxies and sky when it was made."""
        return findings_table(self._saved.findings())

    def maps(self, dataset: str = columns.OBSERVED) -> dict[str, Maps]:
        """Return the maps of its held-out galaxies, or of their ``twins``, by ID."""
        if dataset not in (columns.OBSERVED, columns.TWINS):
            raise InputError(f"A reference has the maps of `observed` and `twins`, not of {dataset!r}.")
        return self._saved.held_out().maps(dataset)

    def score(
        self,
        images: Mapping[Any, ArrayLike | Particles] | Iterable[ArrayLike | Particles] | Particles,
        *,
        band: str,
        dataset: str = "mine",
        psf: ArrayLike | None = None,
        seed: int | None = None,
        **keys: Any,
    ) -> Scored:
        """Prepare and score simulated images exactly as ``llr evaluate`` does their files.

        Parameters
        ----------
        images
            2-D arrays by ID, or a sequence of them, whose IDs are then 0, 1, …. An image's sky, seeing and
            orientation follow from its ID and the seed. `Particles` are rendered first.
        band
            The images' band, which must be the reference's.
        dataset
            Their name in the table.
        psf
            For images that are ``already_observed``: the PSF that blurred them, on the survey's pixels.
        seed
            By default the reference's.
        **keys
            The keys of a study's simulation, such as ``unit``, ``pixel_scale_arcsec`` and ``redshift``,
            or ``suite``, ``parameters`` and ``label``.

        Raises
        ------
        InputError
            If the band differs, a key is wrong or missing, or no image is usable. If only some are
            unusable, they are listed in ``rejects``, with a warning.
        """
        if band_name(band) != band_name(self.survey.band):
            raise InputError(f"The images' band is {band}, but the reference's is {self.survey.band}.")
        if dataset.lower() in (columns.OBSERVED, columns.TWINS):
            raise InputError(f"A simulation may not be named {dataset!r}.")
        declared = validated(_Keys, keys, "Wrong key")
        if psf is not None and not declared.already_observed:
            raise InputError("`psf` is for images that are `already_observed`.")
        pixeliser = self._method.pixeliser(self._method.seed if seed is None else seed)
        intake, readings = Intake(self._saved, pixeliser, Rejects(dataset)), []
        measured = []
        # One at a time, since a generator may yield more than fits in memory, or reuse its array.
        for number, (name, image) in enumerate(_by_id(images)):
            source = in_memory(
                name, image, declared, self.survey, psf=psf, rendering=declared.render, seed=pixeliser.seed
            )
            for galaxy in (galaxies := source.galaxies(intake.rejects)):
                intake.add(source, galaxy)
                measured.append({"id": galaxy.id, **source.measured(galaxy)})
            if number < CLOSE_LOOK or number % _CHECK_EVERY == 0:
                entry = {"dataset": dataset, "name": dataset, "count": 1}
                readings.append(
                    measuring.read_simulated(
                        galaxies,
                        source,
                        None,
                        recipe=self._method.recipe,
                        admission=intake.admission,
                        **entry,
                    )
                )
        lost = intake.rejects.table().replace({"source": {"^image ": ""}}, regex=True)
        first = f" Image {lost['source'][0]}: {lost['reason'][0]}." if len(lost) else ""
        if not intake.shard.rows:
            raise InputError(f"No image is usable.{first}")
        if first:
            warnings.warn(f"{len(lost)} images were not scored; see `rejects`.{first}", stacklevel=2)
        scored = score(intake.shard, self._saved)
        batch = _Batch(readings, scored.scores["id"].nunique(), len(lost))
        self._batches.append((scored.scores["llr"], batch))
        findings = self._checked(dataset, [batch]) + rejects_noted(lost)
        table = with_measured(self._saved.signed(scored.scores), MEASURED.of(measured)).assign(
            **{columns.BLOCKED_BY: blocking_codes(findings, dataset)}, **declared.cells()
        )
        maps = {name: scored.maps[record_key(dataset, name)] for name in table["id"]}
        return Scored(table.astype({columns.BLOCKED_BY: "str"}), maps, lost, findings_table(findings))

    def compare(self, *tables: pd.DataFrame, seed: int | None = None) -> Comparison:
        """Rank the simulations in some tables of scores against its held-out galaxies, with its controls.

        Rows that its `score` gave bring their findings. Raises `InputError` for scores of another reference.
        """
        own = self.scores
        for table in tables:
            _require_same_baseline(table, own)
        simulated = [table[~table["dataset"].isin(own["dataset"])] for table in tables]
        scores = stack([own, *simulated])
        if any(not set(columns.MORPHOLOGY) <= set(table) for table in simulated):
            scores = scores.drop(columns=list(columns.MORPHOLOGY), errors="ignore")
        findings = [*self._saved.findings(), *views_in_table(scores), *recipes.in_table(scores)]
        for dataset, rows in scores[~scores["dataset"].isin(own["dataset"])].groupby("dataset"):
            if rows[columns.REFERENCE].isna().any():
                findings.append(Finding(dataset, "reference_unknown", "warning", _UNSIGNED))
            if batches := [batch for llrs, batch in self._batches if llrs.isin(rows["llr"]).any()]:
                # All of its images together are a better guide than any one call's.
                findings += self._checked(dataset, batches)
                scores.loc[rows.index, columns.BLOCKED_BY] = None
        return compare(
            scores,
            control_scores=self._saved.held_out().control_scores(),
            seed=self._method.seed if seed is None else seed,
            findings=findings,
            order=scores["dataset"].unique().tolist(),
        )

    def _checked(self, dataset: str, batches: list[_Batch]) -> list[Finding]:
        """Run the checks of ``llr check`` on a simulation, which may have been scored in several calls."""
        readings = [one for batch in batches for one in batch.readings]
        facts = stack(one.facts for one in readings)
        whole = replace(readings[0], dataset=dataset, name=dataset, facts=facts, unusable=[])
        found = run_checks(
            Inputs(survey=self.survey, max_reject_fraction=1, readings=[self._held_out, whole])
        )
        lost, limit = sum(batch.lost for batch in batches), Study().max_reject_fraction
        if lost > limit * (count := lost + sum(batch.scored for batch in batches)):
            message = f"{dataset}: {lost} of its {count} images were rejected; a verdict allows {limit:.0%}."
            found.append(Finding(dataset, "too_many_rejects", "blocking", message))
        return found

    @cached_property
    def _held_out(self) -> Reading:
        return measuring.read_reference(self._saved)


def _require_same_baseline(table: pd.DataFrame, own: pd.DataFrame) -> None:
    """Refuse a run's table whose observed rows are not the reference's, even if it names no reference."""
    if {"id", "llr"} <= set(table) and len(theirs := table[table["dataset"] == columns.OBSERVED]):
        ours = own[own["dataset"] == columns.OBSERVED].groupby("id")["llr"].mean()
        given = theirs["llr"].groupby(theirs["id"].astype("str")).mean()
        if not (given - ours).abs().max() < _SAME_LLR_NATS:
            raise InputError("A table's `observed` rows are not this reference's, so it comes from another.")


def _by_id(images: Any) -> Iterable[tuple[str, ArrayLike | Particles]]:
    if isinstance(images, Particles) or (isinstance(images, np.ndarray) and images.ndim == 2):
        images = [images]
    pairs = images.items() if isinstance(images, Mapping) else enumerate(images)
    return ((str(image_id), image) for image_id, image in pairs)
