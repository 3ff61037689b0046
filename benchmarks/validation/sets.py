"""One simulated set: drawn, observed and scored as a user's arrays would be."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import pandas as pd

from benchmarks.validation import universes
from benchmarks.validation.kinds import Kind, Subject
from llrcore.columns import MASS, SFR
from llrcore.model.maps import Maps
from llrcore.reference import SavedReference
from llrcore.rejects import Rejects
from llrcore.scoring import Intake, score
from llrcore.seeds import generator
from llrcore.shards import record_key
from llrcore.simulations.sources import Arrays
from llrcore.surveys.settings import DeclaredMock


@dataclass(frozen=True)
class Draw:
    """``count`` galaxies of a ``universe``, which follow from ``name`` and ``number``."""

    universe: str
    reference: Path
    name: str
    number: int
    count: int

    def scored(
        self, kind: Kind, strength: float = 1.0, *, morphology: bool = False
    ) -> tuple[pd.DataFrame, dict[str, Maps]]:
        """Return its rows of the scores table, and its maps by ID."""
        universe, reference = universes.load(self.universe), saved(self.reference)
        method, rows = reference.method, []
        declared = DeclaredMock(zero_point_mag=22.5, pixel_scale_arcsec=universe.FINE_ARCSEC)
        intake = Intake(reference, method.pixeliser(method.seed, morphology=morphology), Rejects(self.name))
        for index in range(self.count):
            image_id = f"{self.name}-{self.number}-{index}"
            rng = generator(method.seed, "validation", image_id)
            galaxy = universe.random_galaxy(rng)
            source = Arrays(
                declared, method.survey, {image_id: kind(Subject(universe, galaxy, rng), strength)}
            )
            intake.add(source, *source.galaxies(intake.rejects))
            rows.append({"id": image_id, MASS: galaxy.log_mstar_msun, SFR: galaxy.sfr_msun_yr})
        scored = score(intake.shard, reference)
        maps = {name: scored.maps[record_key(self.name, name)] for name in scored.scores["id"]}
        return scored.scores.merge(pd.DataFrame(rows)), maps


@cache
def saved(folder: Path) -> SavedReference:
    return SavedReference.at(str(folder))
