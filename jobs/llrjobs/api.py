"""galaxy-llr in a notebook: load a reference, score arrays, look at maps and compare tables."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from os import PathLike, fspath
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from pydantic import ValidationError

from llrcore import columns
from llrcore.errors import InputError
from llrcore.io import urls
from llrcore.io.fits.hdus import Hdu
from llrcore.io.fits.headers import band_name
from llrcore.io.frames import stack
from llrcore.model.maps import Maps, totals
from llrcore.model.scoring import log_likelihood_maps
from llrcore.observe.conditions import Conditions, donors_from
from llrcore.observe.prepare import Preparation, Sample
from llrcore.observe.simulated import simulated_samples
from llrcore.simulations import find_source, simulated_from
from llrcore.stats.comparison import Comparison, compare
from llrcore.surveys.settings import DeclaredMock, Survey
from llrjobs.pipeline.graph import STEPS
from llrjobs.pipeline.networks import load_network
from llrjobs.pipeline.plan import NETWORKS, Plan, open_reference, read_method
from llrjobs.pipeline.rejects import Rejects
from llrjobs.pipeline.shards import read_records, record_key
from llrjobs.study.settings import Study
from llrjobs.study.wrong_keys import explain

if TYPE_CHECKING:
    from llrcore.model.network import PixelCNN

__all__ = ["Comparison", "Maps", "Reference", "Scored", "compare"]


@dataclass(frozen=True)
class Scored:
    """``table`` has a row for each image and training seed, as ``tables/scores`` has; ``maps`` is by ID."""

    table: pd.DataFrame
    maps: dict[str, Maps]
    rejects: pd.DataFrame


class Reference:
    """The ``reference`` folder of a finished run, at a path or URL. Only `score` loads the networks."""

    def __init__(self, location: str | PathLike[str]) -> None:
        self._folder = open_reference(urls.resolve(fspath(location)))
        self._method = read_method(self._folder)
        # A plan without tasks finds every part in the reference.
        self._plan = Plan(
            url="",
            out="",
            reference=self._folder.url,
            study=Study(),
            method=self._method,
            inputs={},
            notes=(),
            tasks=dict.fromkeys(STEPS, ()),
        )

    @property
    def survey(self) -> Survey:
        """The survey that it learned, with its ``band`` and ``pixel_scale_arcsec``."""
        return self._method.survey

    @property
    def scores(self) -> pd.DataFrame:
        """The rows of its held-out galaxies, ``observed``, and of their ``twins``."""
        return self._gathered("scores").merge(self._folder.read_table("catalog"), how="left", on="id")

    def maps(self, dataset: str = columns.OBSERVED) -> dict[str, Maps]:
        """Return the maps of its held-out galaxies, or of their ``twins``, by ID."""
        if dataset not in (columns.OBSERVED, columns.TWINS):
            raise InputError(f"A reference has the maps of `observed` and `twins`, not of {dataset!r}.")
        prefix = record_key(dataset, "")
        return {
            key.removeprefix(prefix): Maps(**arrays)
            for part in self._plan.scored()
            for key, arrays in read_records(part, "maps").items()
            if key.startswith(prefix)
        }

    def score(
        self,
        images: Mapping[Any, ArrayLike] | Iterable[ArrayLike],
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
            orientation follow from its ID and the seed.
        band
            The images' band, which must be the reference's.
        dataset
            Their name in the table.
        psf
            For images that are ``already_observed``: the PSF that blurred them, on the survey's pixels.
        seed
            By default the reference's.
        **keys
            The keys of a study's simulation, such as ``unit``, ``pixel_scale_arcsec`` and ``redshift``.

        Raises
        ------
        InputError
            If the band differs, a key is wrong or missing, or no image is usable. If only some are
            unusable, they are listed in ``rejects``, with a warning.
        """
        if band_name(band) != band_name(self.survey.band):
            raise InputError(f"The images' band is {band}, but the reference's is {self.survey.band}.")
        declared = _declared(dataset, keys)
        if psf is not None and not declared.already_observed:
            raise InputError("`psf` is for images that are `already_observed`.")
        preparation = replace(self._preparation, seed=self._method.seed if seed is None else seed)
        rejects, samples = Rejects(dataset), {}
        for image_id, image in _by_id(images):
            name = f"image {image_id}"
            with rejects.catching(image_id):
                source = find_source([_hdu(image)], name, declared, band)
                source = replace(source, psf=None if psf is None else _hdu(psf))
                simulated = simulated_from(source, declared, self.survey, url=name, image_id=image_id)
                (samples[image_id],) = simulated_samples(preparation, image_id, simulated, self._donors)
        lost = rejects.table()
        first = f" Image {lost['source'][0]}: {lost['reason'][0]}." if len(lost) else ""
        if not samples:
            raise InputError(f"No image is usable.{first}")
        if first:
            warnings.warn(f"{len(lost)} images were not scored; see `rejects`.{first}", stacklevel=2)
        return Scored(*self._scored(dataset, samples), rejects=lost)

    def compare(self, *tables: pd.DataFrame, seed: int | None = None) -> Comparison:
        """Rank the simulations in some tables of scores against its held-out galaxies, with its controls.

        The tables must come from this reference.
        """
        own = self.scores
        simulated = [table[~table["dataset"].isin(own["dataset"])] for table in tables]
        scores = stack([own, *simulated])
        if any(not set(columns.MORPHOLOGY) <= set(table) for table in simulated):
            scores = scores.drop(columns=list(columns.MORPHOLOGY), errors="ignore")
        return compare(
            scores,
            control_scores=self._gathered("control_scores"),
            seed=self._method.seed if seed is None else seed,
        )

    def _scored(self, dataset: str, samples: dict[str, Sample]) -> tuple[pd.DataFrame, dict[str, Maps]]:
        ids = list(samples)
        pixels = np.stack([sample.pixels[0] for sample in samples.values()])
        footprints = np.array([sample.footprint for sample in samples.values()])
        rows = pd.DataFrame({"dataset": dataset, "id": ids, "galaxy_id": ids})
        measured = pd.DataFrame([sample.measured for sample in samples.values()])
        logps = {
            seed: [log_likelihood_maps(network, pixels) for network in pair]
            for seed, pair in self._networks.items()
        }
        table = stack(
            rows.assign(seed=seed, **totals(observed, sersic, footprints)).join(measured)
            for seed, (observed, sersic) in logps.items()
        )
        means = np.mean(list(logps.values()), axis=0, dtype="float64")
        return table, {image_id: Maps(pixels[k], *means[:, k]) for k, image_id in enumerate(ids)}

    def _gathered(self, name: str) -> pd.DataFrame:
        parts = (part.read_table(name) for part in self._plan.scored())
        return stack(parts).sort_values(["dataset", "id", "seed"], ignore_index=True)

    @cached_property
    def _preparation(self) -> Preparation:
        method = self._method
        return Preparation(
            survey=method.survey, recipe=method.pixel_recipe, sky=self._plan.sky_library, seed=method.seed
        )

    @cached_property
    def _donors(self) -> Sequence[Conditions]:
        return donors_from(self._plan.calibration().read_table("conditions"))

    @cached_property
    def _networks(self) -> dict[int, list["PixelCNN"]]:
        from llrcore.model.devices import claim_devices

        xla = claim_devices(self._method.size).xla
        return {
            seed: [load_network(self._plan.network(name, seed), xla=xla) for name in NETWORKS]
            for seed in self._method.training_seeds
        }


def _declared(dataset: str, keys: dict[str, Any]) -> DeclaredMock:
    if dataset.lower() in (columns.OBSERVED, columns.TWINS):
        raise InputError(f"A simulation may not be named {dataset!r}.")
    try:
        return DeclaredMock(**keys)
    except ValidationError as error:
        raise InputError(f"Wrong key:\n{explain(error, DeclaredMock)}") from None


def _by_id(images: Mapping[Any, ArrayLike] | Iterable[ArrayLike]) -> Iterable[tuple[str, ArrayLike]]:
    if isinstance(images, np.ndarray) and images.ndim == 2:
        images = [images]
    pairs = images.items() if isinstance(images, Mapping) else enumerate(images)
    return ((str(image_id), image) for image_id, image in pairs)


def _hdu(image: Any) -> Hdu:
    """Treat an array as a file's image. An Astropy quantity keeps its unit, and masked pixels are missing."""
    header = {"BUNIT": str(image.unit)} if hasattr(image, "unit") else {}
    values = np.ma.asarray(getattr(image, "value", image)).astype("float64")
    return Hdu("PRIMARY", header, np.ma.filled(values, np.nan))
