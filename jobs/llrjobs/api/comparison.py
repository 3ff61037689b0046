"""A comparison's tables, with its figures and its report."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from os import PathLike, fspath
from typing import TYPE_CHECKING, Any

import pandas as pd

from llrcore.columns import MORPHOLOGY
from llrcore.errors import InputError
from llrcore.io import urls
from llrcore.report.inputs import Analysis, Look, Results
from llrcore.stats import comparison
from llrjobs.api import display
from llrjobs.pipeline.comparing import analysed, compared
from llrjobs.study.settings import Study
from llrjobs.study.wrong_keys import validated

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_ADDED_FIGURES = ("overview", "ranking", "differences")
"""They show the separation or the evidence, which release 0.1.0 did not compute."""


class Comparison(comparison.Comparison):
    """Simulations compared with the observed galaxies: every table of results, and the figures.

    `Reference.compare` and `compare` return one. Each table is a DataFrame, with the columns of the file of
    the same name under a run's ``tables/``.
    """

    def __init__(
        self,
        results: Results,
        add_maps: Callable[[Results], Results] | None = None,
        *,
        is_current: bool = True,
    ) -> None:
        super().__init__(**results.comparison.tables())
        self._results, self._add_maps, self._is_current = results, add_maps, is_current

    @property
    def scores(self) -> pd.DataFrame:
        """The rows that were compared: one for each image and training seed, of every dataset."""
        self._require_scores()
        return self._results.scores

    @property
    def control_scores(self) -> pd.DataFrame | None:
        """The scores of the controls, or None if there were none."""
        return self._results.control_scores

    @property
    def figures(self) -> dict[str, str]:
        """The title of each figure, by the name that `figure` takes. Some need columns that may be absent."""
        from llrcore.report.contents import Contents
        from llrcore.report.figures import figures

        self._require_scores()
        found = {entry.name: entry.title for entry in figures(Contents(self._results))}
        return {
            name: title for name, title in found.items() if self._is_current or name not in _ADDED_FIGURES
        }

    def figure(
        self,
        name: str,
        *,
        datasets: Sequence[str] = (),
        labels: Mapping[str, str] | None = None,
        colours: Mapping[str, str] | None = None,
        style: str | PathLike[str] = "",
        width_inches: float = 7.1,
    ) -> "Figure":
        """Draw one figure of the report. No number depends on the options.

        Parameters
        ----------
        name
            One of `figures`, such as ``ranking`` or ``fig02_llr_distributions``.
        datasets
            The simulations to show, in order, and ``twins`` if they are wanted. By default, all.
        labels
            What to call some datasets, by name. A label is plain text.
        colours
            A Matplotlib colour for some datasets, by name.
        style
            The name or file of a Matplotlib style.
        width_inches
            From 3 to 20. The default is a page of two columns.

        Returns
        -------
        matplotlib.figure.Figure
            A notebook shows it, and its ``savefig`` writes it with the report's settings. It has two more
            attributes: its ``caption``, and ``table``, a DataFrame of the numbers that it shows. All panels
            share one Axes, in inches from the top left corner. Pyplot does not hold it, so it need not be
            closed.

        Raises
        ------
        InputError
            If a name or an option is wrong, or the figure needs columns or images that are absent.
        """
        from llrcore.report.build import draw_figure

        self._require_scores()
        if name in _ADDED_FIGURES:
            self._require_current(f"The figure {name}")
        return draw_figure(self._with_maps, name, _look(datasets, labels, colours, style, width_inches))

    def report(
        self,
        out: str | PathLike[str],
        *,
        datasets: Sequence[str] = (),
        labels: Mapping[str, str] | None = None,
        colours: Mapping[str, str] | None = None,
        style: str | PathLike[str] = "",
        width_inches: float = 7.1,
    ) -> str:
        """Write the page, every figure and the LaTeX, as ``llr report`` does.

        Parameters
        ----------
        out
            A folder or bucket prefix, other than a run's own.
        datasets, labels, colours, style, width_inches
            As for `figure`.

        Returns
        -------
        str
            The location of ``report.html``.

        Raises
        ------
        InputError
            If an option is wrong, or a file of yours would be replaced.
        """
        from llrjobs.pipeline.redraw import write_report

        self._require_current("A report")
        out = urls.resolve(fspath(out))
        write_report(self._with_maps, out, _look(datasets, labels, colours, style, width_inches))
        return f"{out}/report.html"

    def analyse(self, **analysis: Any) -> "Comparison":
        """Compare the same scores in other subsets, or add planes and pairs to the figures.

        Parameters
        ----------
        **analysis
            Keys of a study's ``analysis``: ``subsets``, ``planes``, ``variants`` and ``resolution_runs``.
            Each replaces the one that it had. An example is ``subsets={"bright": {"mag": (None, 17)}}``.

        Returns
        -------
        Comparison
            A new one, with each subset in ``delta_llr``, ``pairwise_subsets`` and `figures`. Its ranking and
            verdicts are the same. Nothing is written.

        Raises
        ------
        InputError
            If a key is wrong, or a subset cuts on a column that the observed galaxies lack.
        """
        self._require_current("Another analysis")
        chosen = validated(Analysis, self._results.analysis.model_dump() | analysis, "Wrong key")
        return Comparison(with_second_opinion(analysed(self._results, chosen)), self._add_maps)

    def __repr__(self) -> str:
        return display.of_comparison(self._title(), self._results, is_current=self._is_current).text()

    def _repr_html_(self) -> str:
        return display.of_comparison(self._title(), self._results, is_current=self._is_current).html()

    def _title(self) -> str:
        return "Comparison"

    @cached_property
    def _with_maps(self) -> Results:
        return self._add_maps(self._results) if self._add_maps else self._results

    def _require_scores(self) -> None:
        if self._results.scores.empty:
            raise InputError("In release 0.1.0, `llr compare` kept no copy of its scores. Run it again.")

    def _require_current(self, what: str) -> None:
        if not self._is_current:
            raise InputError(
                f"{what} needs statistics that release 0.1.0 did not compute. Judge the scores again with "
                "`run.reference.compare(run.scores)`, or run the command that made them again."
            )


def compare(
    scores: pd.DataFrame,
    *,
    control_scores: pd.DataFrame | None = None,
    seed: int = 0,
    **analysis: Any,
) -> Comparison:
    """Compare every dataset of a table with its ``observed`` rows, as ``llr compare`` does.

    For a table that has only simulations, use `Reference.compare`.

    Parameters
    ----------
    scores
        One row for each image and training seed, with at least ``dataset``, ``id``, ``llr``, ``mag``,
        ``re_arcsec`` and ``sersic_n``. A run's ``tables/scores`` is such a table.
    control_scores
        The scores of the controls from the same networks, such as a run's ``tables/control_scores``.
    seed
        Seeds the bootstrap draws. No Δ⟨LLR⟩, distance or separation depends on it.
    **analysis
        Keys of a study's ``analysis``: ``subsets``, ``planes``, ``variants`` and ``resolution_runs``.

    Returns
    -------
    Comparison
        Its figures are those that need no images.

    Raises
    ------
    InputError
        If a table or a key is invalid, or the scores come from several references.
    """
    controls = None if control_scores is None else as_table(control_scores)
    results = compared(as_table(scores), controls, settings(analysis, seed=seed))
    return Comparison(with_second_opinion(results))


def settings(analysis: Mapping[str, Any], **keys: Any) -> Study:
    """Return the study that a call's keywords stand for. One that is None is not set."""
    given, keys = ({key: one for key, one in part.items() if one is not None} for part in (analysis, keys))
    study = validated(Study, {"name": "Comparison", **keys}, "Wrong key")
    return study.model_copy(update={"analysis": validated(Analysis, given, "Wrong key")})


def as_table(table: object) -> pd.DataFrame:
    """Return a user's table, apart from any later change to it."""
    if not isinstance(table, pd.DataFrame):
        raise InputError(f"A table should be a pandas DataFrame, not a {type(table).__name__}.")
    return table.copy(deep=False)


def with_second_opinion(results: Results) -> Results:
    """Return the results, unless they lack a second opinion that was asked for."""
    if results.analysis.second_opinion and not set(MORPHOLOGY) <= set(results.scores):
        raise InputError("`second_opinion` is measured on the images. Set it in a study, and run that.")
    return results


def _look(
    datasets: Sequence[str],
    labels: Mapping[str, str] | None,
    colours: Mapping[str, str] | None,
    style: str | PathLike[str],
    width_inches: float,
) -> Look:
    from llrcore.report.build import WIDTHS_INCHES

    low, high = WIDTHS_INCHES
    if not low <= width_inches <= high:
        raise InputError(f"`width_inches` is {width_inches}; it should be from {low:g} to {high:g}.")
    names = [datasets] if isinstance(datasets, str) else list(datasets)
    return Look(names, dict(labels or {}), dict(colours or {}), fspath(style), float(width_inches))
