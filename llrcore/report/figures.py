"""The report's figures, in order: the one place that gives each its file name and title."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

from llrcore.columns import CENTRAL, MASS, SFR
from llrcore.report import distributions, galleries, trends
from llrcore.report.contents import Contents, Plate
from llrcore.report.inputs import Analysis
from llrcore.report.planes import plane_map
from llrcore.report.text import slug
from llrcore.report.wording import KINDS
from llrcore.stats.galaxies import SSFR
from llrcore.stats.planes import Plane

_BY_MASS = [kind + mass for mass in ("", "_low_mass", "_middle_mass", "_high_mass") for kind in KINDS]
_PLACES = ("central", "satellite")
_BY_ENVIRONMENT = [*_PLACES, *(f"{place}_{kind}" for kind in KINDS for place in _PLACES)]
_DISCS = [f"discs_{kind}" for kind in KINDS]


@dataclass(frozen=True)
class Entry:
    """One figure. ``name`` is safe as a file name; ``compose`` may raise `LeftOutError`."""

    name: str
    title: str
    compose: Callable[[Contents], Plate]


def figures(analysis: Analysis) -> list[Entry]:
    """Return the paper's figures under their numbers, then ours, the user's, and the paper's appendix."""
    star_formation = partial(distributions.paper_subsets, names=_BY_MASS, needs=(MASS, SFR))
    environment = partial(distributions.paper_subsets, names=_BY_ENVIRONMENT, needs=(CENTRAL,))
    discs = partial(distributions.paper_subsets, names=_DISCS, needs=(MASS, SFR))
    size_mass = partial(plane_map, plane=Plane(x=MASS, y="re_arcsec", log_y=True))
    ssfr_mass = partial(plane_map, plane=Plane(x=MASS, y=SSFR))
    index_size = partial(plane_map, plane=Plane(x="re_arcsec", y="sersic_n", log_x=True, log_y=True))
    return [
        Entry("fig01_stellar_masses", "Figure 1. Stellar masses", distributions.masses),
        Entry("fig02_llr_distributions", "Figure 2. LLR distributions", distributions.whole_sets),
        Entry("fig03_star_formation", "Figure 3. Star-forming and quiescent galaxies", star_formation),
        Entry("fig04_environment", "Figure 4. Centrals and satellites", environment),
        Entry("fig05_size_mass", "Figure 5. The size–mass plane", size_mass),
        Entry("fig06_ssfr_mass", "Figure 6. The plane of star formation and mass", ssfr_mass),
        Entry("fig07_index_size", "Figure 7. The index–size plane", index_size),
        Entry("fig08_compact_quiescent", "Figure 8. Compact quiescent galaxies", galleries.compact_quiescent),
        Entry("fig09_variants", "Figure 9. Variants of one simulation", distributions.variants),
        Entry("fig10_mass_trend", "Figure 10. Δ⟨LLR⟩ against stellar mass", trends.against_mass),
        Entry("fig11_resolution", "Figure 11. Resolution runs", distributions.resolution_runs),
        Entry("fig12_discs", "Figure 12. Discs", discs),
        Entry("radial_profiles", "Radial LLR profiles", trends.against_radius),
        Entry("most_realistic", "The most realistic galaxies", partial(galleries.realism, most=True)),
        Entry("least_realistic", "The least realistic galaxies", partial(galleries.realism, most=False)),
        Entry("outlier_gallery", "The strangest observed galaxies", galleries.outlier_gallery),
        *_users_figures(analysis),
        Entry("figA1_training_test", "Figure A1. Training and test likelihoods", distributions.training_test),
        Entry("figA2_likelihoods", "Figure A2. Likelihoods under each network", distributions.likelihoods),
        Entry("figA3_by_likelihood", "Figure A3. Galaxies by likelihood", galleries.by_likelihood),
        Entry("figA4_sky_cancels", "Figure A4. Likelihood and LLR maps", galleries.sky_cancels),
        Entry("training_curves", "Training curves", trends.training_curves),
    ]


def _users_figures(analysis: Analysis) -> Iterator[Entry]:
    """Yield the subsets and planes. The number keeps apart names that have the same slug."""
    for number, subset in enumerate(analysis.subsets, start=1):
        name = f"subset{number:02}_{slug(subset)}".rstrip("_")
        yield Entry(name, f"Subset: {subset}", partial(distributions.own_subset, name=subset))
    for number, plane in enumerate(analysis.planes, start=1):
        name = f"plane{number:02}_{slug(f'{plane.y} {plane.x}')}".rstrip("_")
        yield Entry(name, f"Plane: {plane.y} against {plane.x}", partial(plane_map, plane=plane))
