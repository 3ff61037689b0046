"""The report's figures, in order: the one place that gives each its file name and title."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

from llrcore.columns import CENTRAL, MASS, SFR
from llrcore.report import distributions, galleries, profiles, ranking, suites
from llrcore.report.contents import Contents, Plate
from llrcore.report.differences import differences
from llrcore.report.inputs import Analysis
from llrcore.report.planes import plane_map
from llrcore.report.text import slug
from llrcore.report.wording import KINDS
from llrcore.stats.galaxies import SSFR
from llrcore.stats.planes import Plane

_BY_MASS = [kind + mass for kind in KINDS for mass in ("", "_low_mass", "_middle_mass", "_high_mass")]
_BY_ENVIRONMENT = [
    place + kind for place in ("central", "satellite") for kind in ("", *(f"_{k}" for k in KINDS))
]
_DISCS = [f"discs_{kind}" for kind in KINDS]


@dataclass(frozen=True)
class Entry:
    """One figure. ``name`` is safe as a file name; ``compose`` may raise `LeftOutError`.

    ``part`` is where the page shows it: ``glance``, ``suite``, ``paper``, ``more`` or ``appendix``.
    """

    name: str
    title: str
    compose: Callable[[Contents], Plate]
    part: str = "paper"
    suite: str = ""


def figures(data: Contents) -> list[Entry]:
    """Return the answer, the paper's figures under their numbers, ours, the user's, and the appendix."""
    subsets = distributions.paper_subsets
    star_formation = partial(subsets, names=_BY_MASS, needs=(MASS, SFR), abreast=4)
    environment = partial(subsets, names=_BY_ENVIRONMENT, needs=(CENTRAL,), abreast=3)
    discs = partial(subsets, names=_DISCS, needs=(MASS, SFR), abreast=2)
    size_mass = partial(plane_map, plane=Plane(x=MASS, y="re_arcsec", log_y=True))
    ssfr_mass = partial(plane_map, plane=Plane(x=MASS, y=SSFR))
    index_size = partial(plane_map, plane=Plane(x="re_arcsec", y="sersic_n", log_x=True, log_y=True))
    more, appendix = partial(Entry, part="more"), partial(Entry, part="appendix")
    return [
        Entry("overview", "Galaxies and the ranking", ranking.overview, "glance"),
        Entry("ranking", "The ranking", ranking.ranking, "glance"),
        *_suites_figures(data),
        Entry("fig01_stellar_masses", "Figure 1. Stellar masses", distributions.masses),
        Entry("fig02_llr_distributions", "Figure 2. LLR distributions", distributions.whole_sets),
        Entry("fig03_star_formation", "Figure 3. Star-forming and quiescent galaxies", star_formation),
        Entry("fig04_environment", "Figure 4. Centrals and satellites", environment),
        Entry("fig05_size_mass", "Figure 5. The size–mass plane", size_mass),
        Entry("fig06_ssfr_mass", "Figure 6. The plane of star formation and mass", ssfr_mass),
        Entry("fig07_index_size", "Figure 7. The index–size plane", index_size),
        Entry("fig08_compact_quiescent", "Figure 8. Compact quiescent galaxies", galleries.compact_quiescent),
        Entry("fig09_variants", "Figure 9. Variants of one simulation", distributions.variants),
        Entry("fig10_mass_trend", "Figure 10. Δ⟨LLR⟩ against stellar mass", profiles.against_mass),
        Entry("fig11_resolution", "Figure 11. Resolution runs", distributions.resolution_runs),
        Entry("fig12_discs", "Figure 12. Discs", discs),
        more("differences", "Where each simulation differs", differences),
        more("radial_profiles", "Radial LLR profiles", profiles.against_radius),
        more("most_realistic", "The most realistic galaxies", partial(galleries.realism, most=True)),
        more("least_realistic", "The least realistic galaxies", partial(galleries.realism, most=False)),
        *_users_figures(data.results.analysis),
        appendix(
            "figA1_training_test", "Figure A1. Training and test likelihoods", distributions.training_test
        ),
        appendix("figA2_likelihoods", "Figure A2. Likelihoods under each network", distributions.likelihoods),
        appendix("figA3_by_likelihood", "Figure A3. Galaxies by likelihood", galleries.by_likelihood),
        appendix("figA4_sky_cancels", "Figure A4. Likelihood and LLR maps", galleries.sky_cancels),
        appendix("outlier_gallery", "The strangest observed galaxies", galleries.outlier_gallery),
        appendix("training_curves", "Training curves", profiles.training_curves),
    ]


def _numbered(kind: str, number: int, text: str) -> str:
    """The number keeps apart texts that have the same slug."""
    return f"{kind}{number:02}_{slug(text)}".rstrip("_")


def _suites_figures(data: Contents) -> Iterator[Entry]:
    names = suites.members(data)
    for number, fit in enumerate(suites.fits(data), start=1):
        if fit.suite in names:
            name, title = _numbered("trend", number, fit.parameter), f"Realism against {fit.parameter}"
            yield Entry(name, title, partial(suites.against_parameter, fit=fit), "suite", fit.suite)
    for number, suite in enumerate(names, start=1):
        compose = partial(suites.same_galaxies, suite=suite)
        yield Entry(
            _numbered("suite", number, suite), "The same galaxy in each variant", compose, "suite", suite
        )


def _users_figures(analysis: Analysis) -> Iterator[Entry]:
    for number, subset in enumerate(analysis.subsets, start=1):
        compose = partial(distributions.own_subset, name=subset)
        yield Entry(_numbered("subset", number, subset), f"Subset: {subset}", compose, "more")
    for number, plane in enumerate(analysis.planes, start=1):
        name, title = (
            _numbered("plane", number, f"{plane.y} {plane.x}"),
            f"Plane: {plane.y} against {plane.x}",
        )
        yield Entry(name, title, partial(plane_map, plane=plane), "more")
