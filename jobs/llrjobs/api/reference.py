"""A saved reference, which scores arrays and compares their scores."""

import dataclasses
import warnings
from collections.abc import Iterable, Mapping
from functools import cached_property, partial
from os import PathLike, fspath
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from llrcore import columns
from llrcore.checks import recipes
from llrcore.checks.card import Card, card_of
from llrcore.checks.listing import selective_rejects
from llrcore.checks.scored import marked
from llrcore.errors import InputError
from llrcore.findings import blocking_codes, findings_table
from llrcore.io import urls
from llrcore.io.fits.headers import band_name
from llrcore.model.maps import Maps, MapsById
from llrcore.reference import SavedReference
from llrcore.rejects import Rejects
from llrcore.scoring import Intake
from llrcore.shards import record_key
from llrcore.simulations.particles.galaxy import Particles
from llrcore.simulations.particles.measured import MEASURED, with_measured
from llrcore.simulations.particles.sources import in_memory
from llrcore.simulations.rendering.settings import Rendering
from llrcore.stats.members import Description
from llrcore.surveys.settings import DeclaredMock, Survey
from llrjobs.api.catalog import Catalog, joined
from llrjobs.api.comparison import Comparison, as_table, settings, with_second_opinion
from llrjobs.api.networks import score_here
from llrjobs.api.scored import Scored, with_own_maps
from llrjobs.pipeline.comparing import Baseline
from llrjobs.study.wrong_keys import validated


class _Keys(DeclaredMock, Description):
    """The keys of a study's simulation that arrays can have."""

    render: Rendering | None = None


class Reference:
    """A trained reference, which scores simulated galaxies against one survey. Only `score` loads TensorFlow.

    Parameters
    ----------
    location
        The ``reference`` folder of a finished run, or a file from `pack`: a path, a bucket's URL or an
        ``https://`` address.

    Raises
    ------
    InputError
        If there is no reference there, or it is damaged or needs a later release.
    """

    def __init__(self, location: str | PathLike[str]) -> None:
        self._saved = SavedReference.at(given := fspath(location))
        self._address = given if urls.is_remote(given) else self._saved.location  # it may hold a signature
        self._method, self._baseline = self._saved.method, Baseline(self._saved)

    @property
    def survey(self) -> Survey:
        """The survey that it learned, with its ``band`` and ``pixel_scale_arcsec``."""
        return self._method.survey

    @cached_property
    def card(self) -> Card:
        """What ``llr inspect`` prints: its selection, controls, tolerances and smallest detectable defect."""
        return card_of(self._saved)

    @property
    def scores(self) -> pd.DataFrame:
        """The rows of its held-out galaxies, ``observed``, and of their ``twins``."""
        return self._baseline.scores.copy()

    @property
    def findings(self) -> pd.DataFrame:
        """What was found of its observed galaxies and sky when it was made."""
        return findings_table(self._saved.findings())

    def maps(self, dataset: str = columns.OBSERVED) -> dict[str, Maps]:
        """Read the maps of its held-out galaxies, or of their twins.

        Parameters
        ----------
        dataset
            ``observed`` or ``twins``.

        Returns
        -------
        dict of Maps
            By ID.
        """
        if dataset not in (columns.OBSERVED, columns.TWINS):
            raise InputError(f"A reference has the maps of `observed` and `twins`, not of {dataset!r}.")
        return MapsById(self._saved.held_out().maps(dataset))

    def pack(self, file: str | PathLike[str], *, replace: bool = False) -> str:
        """Write it as one file to share, as ``llr pack`` does.

        Parameters
        ----------
        file
            A path or a bucket's URL, which ends in ``.zip``.
        replace
            Whether to replace a different file of that name.

        Returns
        -------
        str
            The file's SHA-256 checksum.

        Raises
        ------
        InputError
            If the reference is damaged, or a different file is there already.
        """
        return self._saved.pack(urls.resolve(fspath(file)), replace=replace)

    def score(
        self,
        images: Mapping[Any, ArrayLike | Particles] | Iterable[ArrayLike | Particles] | Particles,
        *,
        band: str,
        dataset: str = "mine",
        catalog: pd.DataFrame | None = None,
        psf: ArrayLike | None = None,
        seed: int | None = None,
        **keys: Any,
    ) -> Scored:
        """Observe and score simulated images, exactly as ``llr evaluate`` does their files.

        Parameters
        ----------
        images
            2-D arrays by ID, or a sequence of them, whose IDs are then ``"0"``, ``"1"`` and so on. A
            generator is read one image at a time. An Astropy quantity carries its own unit. `Particles` are
            rendered first.
        band
            The images' band, which must be the reference's.
        dataset
            Their name in the table.
        catalog
            A row for each image's ``id``, whose columns join the table: ``log_mstar_msun``, ``sfr_msun_yr``,
            ``galaxy_id`` and so on. Only this can show that the rejected images are of one kind of galaxy.
        psf
            For images that are ``already_observed``: the PSF that blurred them, on the survey's pixels.
        seed
            An image's sky, seeing and orientation follow from its ID and this. By default the reference's.
        **keys
            The keys of a study's simulation, such as ``unit``, ``pixel_scale_arcsec``, ``redshift`` and
            ``render``, or ``suite``, ``parameters`` and ``label``.

        Returns
        -------
        Scored
            The table of scores, the maps, and any rejects and findings.

        Raises
        ------
        InputError
            If the band differs, a key is wrong or missing, the catalogue lacks an image, or none is usable.

        Warns
        -----
        UserWarning
            If some images are unusable. They are listed in ``rejects``.
        """
        if band_name(band) != band_name(self.survey.band):
            raise InputError(f"The images' band is {band}, but the reference's is {self.survey.band}.")
        if dataset.lower() in (columns.OBSERVED, columns.TWINS, columns.SKY):
            raise InputError(f"A simulation may not be named {dataset!r}.")
        declared = validated(_Keys, keys, "Wrong key")
        if psf is not None and not declared.already_observed:
            raise InputError("`psf` is for images that are `already_observed`.")
        study, listed = settings({}, seed=self._method.seed if seed is None else seed), Catalog(catalog)
        intake = Intake(self._saved, self._method.pixeliser(study.seed), Rejects(dataset))
        names, measured = {}, []
        # One at a time, since a generator may yield more than fits in memory, or reuse its array.
        for name, image in _by_id(images):
            listed.require(name)
            source = in_memory(
                name, image, declared, self.survey, psf=psf, rendering=declared.render, seed=study.seed
            )
            for galaxy in source.galaxies(intake.rejects):
                intake.add(source, galaxy)
                names[galaxy.id] = name
                measured.append({"id": galaxy.id, **source.measured(galaxy)})
        lost = intake.rejects.table().replace({"source": {"^image ": ""}}, regex=True)
        first = f" Image {lost['source'][0]}: {lost['reason'][0]}." if len(lost) else ""
        if not intake.shard.rows:
            raise InputError(f"No image is usable.{first}")
        if first:
            warnings.warn(f"{len(lost)} images were not scored; see `rejects`.{first}", stacklevel=2)

        scored = score_here(intake.shard, self._saved)
        rows = with_measured(listed.of(names), MEASURED.of(measured).drop_duplicates("id"))
        table = marked(joined(self._saved.signed(scored.scores), rows), declared, rejected=len(lost))
        table = table.assign(**declared.cells())
        findings = [
            *self._baseline.checks(table, study.max_reject_fraction),
            *selective_rejects(dataset, rows, table["id"], study.max_reject_fraction),
            *recipes.in_table(table),
        ]
        table[columns.BLOCKED_BY] = pd.Series(blocking_codes(findings, dataset), table.index, "str")
        maps = MapsById({name: scored.maps[record_key(dataset, name)] for name in table["id"]})
        return Scored(table, maps, lost, findings_table(findings), scored.profiles.drop(columns="dataset"))

    def compare(
        self,
        *tables: Scored | pd.DataFrame,
        seed: int | None = None,
        check: bool = True,
        max_reject_fraction: float | None = None,
        **analysis: Any,
    ) -> Comparison:
        """Rank simulations against its held-out galaxies, as ``llr compare --reference`` does.

        Parameters
        ----------
        *tables
            What `score` returned, or tables of scores from this reference. Rows with the same ``dataset``
            are one simulation. Only a `Scored` brings the images that some figures need.
        seed
            Seeds the bootstrap draws. By default the reference's.
        check
            Whether a failed check, such as that for a wrong unit, makes its simulation ``inconclusive``. If
            false, it is only a warning.
        max_reject_fraction
            A simulation that has lost more of its images is ``inconclusive``. The default is a study's.
        **analysis
            Keys of a study's ``analysis``: ``subsets``, ``planes``, ``variants`` and ``resolution_runs``.

        Returns
        -------
        Comparison
            The ranking, the other tables and the figures.

        Raises
        ------
        InputError
            If a table or a key is invalid, or the scores come from another reference.
        """
        given = [as_table(one.table if isinstance(one, Scored) else one) for one in tables]
        study = settings(analysis, seed=seed, max_reject_fraction=max_reject_fraction)
        results = with_second_opinion(self._baseline.compared(given, study, check=check))
        scored = [
            dataclasses.replace(one, table=table)
            for one, table in zip(tables, given, strict=True)
            if isinstance(one, Scored)
        ]
        if not scored:
            return Comparison(results)
        return Comparison(results, partial(with_own_maps, reference=self._saved, scored=scored))

    def __repr__(self) -> str:
        survey = self.survey
        return f"<Reference at {self._saved.location!r}: {survey.name!r}, band {survey.band!r}>"


def _by_id(images: Any) -> Iterable[tuple[str, ArrayLike | Particles]]:
    if isinstance(images, Particles) or (isinstance(images, np.ndarray) and images.ndim == 2):
        images = [images]
    pairs = images.items() if isinstance(images, Mapping) else enumerate(images)
    return ((str(image_id), image) for image_id, image in pairs)
