"""What goes into a manuscript: the ranking as a LaTeX table, and a methods paragraph."""

import math
import textwrap
from itertools import pairwise

from llrcore.columns import PSF_SOURCE
from llrcore.report.contents import Contents
from llrcore.report.suites import fits, parameters
from llrcore.report.text import exact, latex, listed, number, plural
from llrcore.report.wording import NO_RANK, Origin, ranking_cells
from llrcore.stats.distance import SIGNIFICANCE
from llrcore.stats.matching import FEWEST_EFFECTIVE
from llrcore.stats.registry import STATISTICS
from llrcore.stats.tolerance import psf_error
from llrcore.stats.verdict import LARGEST_UNCOVERED, LARGEST_UNLIKE

_TIE = "†"
_ROWS_A_PAGE, _MOST_PARAMETERS, _LONGEST_CAUTIONS = 35, 3, 900
_PIXEL_MODELS = {
    "mixture": "a mixture distribution for each pixel",
    "gaussian": "one Gaussian for each pixel",
}
_OPTIMIZERS = {"adam": "Adam", "muon": "Muon (Jordan et al. 2024)"}
_LEAN = (
    "Unlike PixelCNN++, it has plain ELU activations and no full-resolution blocks before downsampling, and "
    "upsamples only one stream."
)
_UNRANKED = (
    f"A simulation is inconclusive and has no rank if it leaves over {LARGEST_UNCOVERED:.0%} of the observed "
    f"galaxies unmatched in magnitude, size and index, if over {LARGEST_UNLIKE:.0%} of its own are "
    f"unmatched, or if it matches fewer than {FEWEST_EFFECTIVE} effective galaxies."
)
_PSF_SOURCES = {
    "psfield": "taken from SDSS's psField model at each galaxy",
    "checked_file": "taken from PSF images that were compared with stars in the images",
    "file": "taken from PSF images that too few stars were available to check",
    "field_stars": "fitted to the stacked stars of each field",
    "pooled_stars": "fitted to the stacked stars of each set of cutouts",
    "stated_width": "assumed to be a Moffat profile (β = 3) of a stated width that no stars confirm",
}
_ERROR_SOURCES = {
    "training_seed": "the scatter between training seeds",
    "cosmic_variance": "cosmic variance",
}


def latex_table(data: Contents) -> str:
    """Return the ranking in ASCII, as a ``table*`` for each page that it fills. It needs no package."""
    ranking, cells = data.comparison.ranking, ranking_cells(data.comparison.ranking, data.labels)
    separable = data.comparison.pairwise.set_index(["a", "b"])["separable"]
    ranked = list(ranking.loc[ranking["rankable"], "dataset"])
    ties = {a for a, b in pairwise(ranked) if not separable[a, b]}
    ranks = [
        rank + _TIE * (name in ties) for rank, name in zip(cells["Rank"], ranking["dataset"], strict=True)
    ]
    columns = [("Rank", "l", ranks), ("Simulation", "l", cells["Simulation"])]
    columns += [(name, "r", values) for name, values in _parameters(data).items()]
    shown = ["Galaxies", "Separation", "Matched Δ⟨LLR⟩"]
    if len(columns) == 2:  # parameters take the room of these two
        shown += ["Raw Δ⟨LLR⟩", "Observed unmatched"]
    columns += [(name.replace("Observed u", "U"), "r", cells[name]) for name in shown]
    columns.append(("Verdict", "l", cells["Verdict"]))

    headings, alignments, values = zip(*columns, strict=True)
    head, *body = (" & ".join(map(latex, row)) + r" \\" for row in (headings, *zip(*values, strict=True)))
    caption = rf"\caption{{{latex(_caption(data, ties=bool(ties), unmatched='Unmatched' in headings))}}}"
    lines = []
    for start in range(0, max(len(body), 1), _ROWS_A_PAGE):
        lines += [
            r"\begin{table*}",
            r"\centering\footnotesize\setlength{\tabcolsep}{4pt}",
            *(
                [r"Table~\ref{tab:llr-ranking}, continued.\par\smallskip"]
                if start
                else [caption, r"\label{tab:llr-ranking}\smallskip"]
            ),
            rf"\begin{{tabular}}{{{''.join(alignments)}}}",
            *(r"\hline", head, r"\hline", *body[start : start + _ROWS_A_PAGE], r"\hline"),
            r"\end{tabular}",
            r"\end{table*}",
        ]
    return "\n".join(lines) + "\n"


def _parameters(data: Contents) -> dict[str, list[str]]:
    """Return the first few parameters that tell the simulations apart, in the order of the ranking."""
    table = parameters(data).reindex(data.comparison.ranking["dataset"])
    varied = [name for name in table if table[name].nunique(dropna=False) > 1][:_MOST_PARAMETERS]
    cells = ([NO_RANK if math.isnan(value) else exact(value) for value in table[name]] for name in varied)
    return dict(zip(varied, cells, strict=True))


def _caption(data: Contents, *, ties: bool, unmatched: bool) -> str:
    origin, comparison = data.origin, data.comparison
    cautions = " ".join(origin.cautions)
    if len(cautions) > _LONGEST_CAUTIONS:
        cautions = f"{origin.void}. " * bool(origin.void)
        cautions += f"The text gives {plural(len(origin.cautions), 'caution')} on these results."
    sentences = [
        f"Simulations ranked against {origin.baseline} by their separation, in observed standard deviations. "
        "Δ⟨LLR⟩ is in nats, and errors are 1σ; a negative Δ⟨LLR⟩ is too smooth.",
        "Unmatched is the share of observed galaxies without a simulated counterpart." * unmatched,
        f"{_TIE}Not separable from the next row." * ties,
        f"A rank of {NO_RANK} marks a simulation that cannot be ranked."
        * (not comparison.ranking["rankable"].all()),
        "Some gaps are smaller than the shifts that errors in the mock observation can cause."
        * bool(comparison.pairwise["below_systematics"].any()),
        _selection(data),
        origin.controls_summary,
        cautions,
    ]
    return " ".join(filter(None, sentences))


def _selection(data: Contents) -> str:
    if not data.hidden:
        return ""
    total = len(data.simulations) + len(data.hidden)
    return f"This shows {len(data.simulations)} of the {total} simulations that were compared."


def as_latex(paragraph: str) -> str:
    """Return plain text as a LaTeX paragraph."""
    return textwrap.fill(latex(paragraph), 100, break_long_words=False, break_on_hyphens=False) + "\n"


def methods(data: Contents) -> str:
    """Return the methods paragraph as plain text. It claims nothing that the results do not record."""
    origin, packages = data.origin, (data.results.provenance or {}).get("packages") or {}
    program = f"galaxy-llr {packages.get('galaxy-llr', '')}".strip()
    notes = sum(one.severity == "note" for one in origin.findings)
    sentences = [
        f"We measured small-scale structure against {origin.baseline} with {program}, following Zanisi et "
        "al. (2021). The log-likelihood ratio (LLR) of an image is its log-likelihood under a PixelCNN++ "
        "network (Salimans et al. 2017) trained on observed galaxies, minus that under a network trained on "
        "their smooth Sérsic twins.",
        "These are not real observations: the results only demonstrate the method." if origin.is_toy else "",
        *(_training(origin) if origin.reference else ["The LLRs were taken from a table of scores."]),
        _psfs(data) if origin.reference or data.observed.has(PSF_SOURCE) else "",
        *_comparison(data),
        origin.controls_summary,
        *origin.cautions,
        f"The report lists {plural(notes, 'note')} on the inputs." if notes else "",
    ]
    return " ".join(filter(None, sentences))


def _training(origin: Origin) -> list[str]:
    reference = origin.reference
    network, schedule, counts = reference["network"], reference["schedule"], reference["counts"]
    some_observed = any(one.finding == "already_observed" for one in origin.findings)
    seeds = len(reference["training_seeds"])
    return [
        f"The images have pixels of {origin.survey['pixel_scale_arcsec']:g}″ and were reduced to 32 × 32 "
        f"by the “{reference['recipe']}” recipe.",
        f"Each network has {plural(network['filters'], 'filter')}, "
        f"{plural(network['blocks'], 'residual block')} per stage, a dropout rate of {network['dropout']:g} "
        f"and {_PIXEL_MODELS[network['likelihood']]}.",
        _LEAN if network["lean"] else "",
        f"It was trained on {counts['train']:,} galaxies, with {counts['validation']:,} more for validation, "
        f"for {schedule['steps']:,} steps of {schedule['batch_size']} images, by "
        f"{_OPTIMIZERS[schedule['optimizer']]} at a peak learning rate of {schedule['learning_rate']:g}.",
        "One pair of networks was trained."
        if seeds == 1
        else f"LLRs are means over {seeds} pairs of networks.",
        f"Twins and {'noise-free ' if some_observed else ''}simulated galaxies were given the "
        f"survey's seeing and shot noise, and sky from {plural(counts['sky_fields'], 'field')}.",
    ]


def _psfs(data: Contents) -> str:
    if not data.observed.has(PSF_SOURCE):
        return "The reference does not record how its PSFs were obtained."
    shares = data.observed.rows[PSF_SOURCE].value_counts() / len(data.observed.rows)
    ways = [
        _PSF_SOURCES.get(name, f"taken from {name}")
        + ("" if share == 1 else f" ({share:.0%} of the galaxies)")
        for name, share in shares.items()
    ]
    text = f"The PSF was {', or '.join(ways)}."
    if "psf_width" in set(data.comparison.controls["control"]):
        text += f" The tolerances allow for an error of {psf_error(data.observed):.0%} in its width."
    return text


def _comparison(data: Contents) -> list[str]:
    ranking, budget = data.comparison.ranking, data.comparison.error_budget
    baseline = f"The comparison sample is {data.observed.n:,} held-out galaxies."
    if ranking.empty:
        return [baseline]
    sizes = listed(
        (f"{data.labels[row.dataset]} ({row.n:,} galaxies)" for row in ranking.itertuples()), most=12
    )
    errors = (
        "Errors are 1σ and include the sampling of galaxies on both sides, with all views of a galaxy as one."
    )
    for source, phrase in _ERROR_SOURCES.items():
        known = budget.loc[(budget["source"] == source) & budget["error"].notna(), "dataset"]
        whose = "" if len(known) == len(ranking) else f" for {data.named(list(known))}"
        errors += f" They omit {phrase}." if known.empty else f" They include {phrase}{whose}."
    unmatched = list(ranking.loc[ranking["distance"].isna(), "dataset"])
    return [
        baseline,
        f"We compared it with {sizes}.",
        _selection(data),
        "Δ⟨LLR⟩ is a simulation's mean LLR minus the observed mean: raw, or matched by weighting the "
        "simulation to the observed magnitudes, half-light radii, Sérsic indices and any measured axis "
        "ratios, where the two overlap.",
        f"Matching was not possible for {data.named(unmatched)}." if unmatched else "",
        _statistics(set(data.comparison.evidence["statistic"])),
        "Simulations are ranked by their separation: the Mahalanobis distance between the matched means of "
        "the statistics, less the part due to sampling noise, over all galaxies or within the "
        "star-formation subsets, whichever is larger.",
        _UNRANKED,
        "A simulation is called consistent if no statistic differs by more than its tolerance for errors in "
        f"the mock observation, at a family-wise level of {SIGNIFICANCE:.0%}, and if the "
        f"{1 - SIGNIFICANCE:.0%} upper bound on the 1-Wasserstein distance between the matched LLR "
        f"distributions is below {number(ranking['margin'].iloc[0])} nats plus the LLR's tolerance.",
        errors,
        "Members of a suite that share galaxies are compared in pairs, so that their common noise cancels."
        * bool(data.comparison.pairwise["paired"].any()),
        *(fit.summary for fit in fits(data)),
    ]


def _statistics(tested: set[str]) -> str:
    titles = [one.title or one.name for one in STATISTICS if one.judged and tested & set(one.columns)]
    if not titles:
        return ""
    return (
        f"We tested {listed(titles)}, each relative to observed galaxies of the same properties, with the "
        "LLR's scatter and its trend with each property."
    )
