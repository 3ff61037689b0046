"""What a report is made from. Importing this module does not import Matplotlib."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import pandas as pd
from pydantic import BaseModel, model_validator

from llrcore.model.maps import Maps
from llrcore.stats.comparison import Comparison
from llrcore.stats.planes import Plane
from llrcore.stats.subsets import Subset


class Analysis(BaseModel, frozen=True, extra="forbid"):
    """What the report shows beside the paper's subsets and figures."""

    subsets: dict[str, Subset] = {}
    """Your own subsets, by name, as in `{massive_satellites: {log_mstar_msun: [10.5, null], is_central: 0}}`.
    A galaxy must pass every cut, on any column of `tables/scores` or `log_ssfr_yr`. A range includes only its
    lower end, and `null` leaves an end open. A single value must be equal. A missing value passes no cut."""
    planes: tuple[Plane, ...] = ()
    """Your own planes of two columns, over which Δ⟨LLR⟩ is mapped."""
    variants: tuple[tuple[str, str], ...] = ()
    """Pairs of simulations that differ in one ingredient, such as dust, as in `[[tng50, tng50-no-dust]]`.
    They make Figure 9."""
    resolution_runs: tuple[str, ...] = ()
    """Two or more simulations that differ only in resolution. They make Figure 11."""
    second_opinion: bool = False
    """Whether to measure statmorph's statistics on the same images too. It needs the extra `morphology`."""

    @model_validator(mode="after")
    def _compares_different_simulations(self) -> Self:
        for first, second in self.variants:
            if first == second:
                raise ValueError(f"variants pairs {first!r} with itself; name two different simulations")
        runs = self.resolution_runs
        if len(runs) == 1 or len(set(runs)) < len(runs):
            raise ValueError(f"resolution_runs is {list(runs)}; name two or more simulations, each once")
        return self


@dataclass(frozen=True)
class Results:
    """Everything that a report shows. A figure that needs a missing part is left out with the reason."""

    name: str
    scores: pd.DataFrame
    """One row per image and training seed."""
    comparison: Comparison
    """Of these scores, with the subsets of ``analysis``."""
    analysis: Analysis
    seed: int
    control_scores: pd.DataFrame | None = None
    profiles: pd.DataFrame | None = None
    """Ring means in long form: ``dataset``, ``id``, ``radius_arcsec``, ``llr_per_pixel``."""
    load_maps: Callable[[str, Sequence[str]], Maps] | None = None
    """Takes a dataset's name and IDs. Called at most once for each dataset."""
    without_maps: frozenset[str] = frozenset()
    """The datasets whose maps and profiles are no longer stored."""
    history: pd.DataFrame | None = None
    """``network``, ``seed``, ``step``, ``train_nats_per_pixel``, ``validation_nats_per_pixel``."""
    rejects: pd.DataFrame | None = None
    """``dataset``, ``source``, ``reason``."""
    provenance: Mapping[str, Any] | None = None
    """JSON-like, with the keys ``study``, ``packages``, ``inputs`` and ``reference``."""


@dataclass(frozen=True)
class Look:
    """Which datasets a report shows, and how. No number depends on it."""

    datasets: Sequence[str] = ()
    """The simulations to show, in order, and ``twins`` if they are wanted. By default, all."""
    labels: Mapping[str, str] = field(default_factory=dict)
    colours: Mapping[str, str] = field(default_factory=dict)
    style: str = ""
    """The name or file of a Matplotlib style."""
    width_inches: float = 7.1
    """That of every figure. The default is a page of two columns."""
