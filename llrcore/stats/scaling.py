"""One scale for every statistic: standard deviations from observed galaxies of the same properties.

Raw statistics are heavy-tailed and grow steeply with brightness. On this scale a faint galaxy counts as much
as a bright one, and what magnitude, size, shape, seeing and noise explain is no longer scatter.
"""

from collections.abc import Sequence
from itertools import combinations_with_replacement

import numpy as np
from scipy.special import ndtr

from llrcore.arrays import Array
from llrcore.stats.balancing import thinned

_KNOTS = np.linspace(-2, 2, 7)
_PENALTIES = (0.3, 3.0, 30.0, 300.0)
_FURTHEST_COVARIATE, _FURTHEST_CONDITION = 3.0, 6.0
_SOFTENING = 1.5


class NormalScores:
    """Maps each row of ``(rows, images)`` values so that these ones are Gaussian, and extends its tails."""

    def __init__(self, values: Array) -> None:
        self._maps = []
        for row in values:
            known = row[np.isfinite(row)]
            edges, first = np.unique(np.quantile(known, ndtr(_KNOTS)), return_index=True)
            # Tied values give no quantiles to follow.
            tied = known.mean() + (known.std() or 1.0) * _KNOTS, _KNOTS
            self._maps.append((edges, _KNOTS[first]) if len(edges) > len(_KNOTS) // 2 else tied)

    def __call__(self, values: Array) -> Array:
        scores = np.empty(values.shape)
        for out, row, (edges, knots) in zip(scores, values, self._maps, strict=True):
            slopes = np.diff(knots) / np.diff(edges)
            beyond = slopes[0] * np.minimum(row - edges[0], 0) + slopes[-1] * np.maximum(row - edges[-1], 0)
            out[:] = np.interp(row, edges, knots) + _soften(beyond)
        return scores


class Scale:
    """Learns the centre and scatter of observed ``values`` at given ``properties`` and ``conditions``.

    All three are ``(rows, images)``, and the values are finite. The centre is cubic in the properties and
    linear in the conditions. ``own`` has the observed values on the scale, each by a fit that leaves it out.
    """

    def __init__(self, values: Array, properties: Array, conditions: Array) -> None:
        self._normal, self._properties = NormalScores(values), NormalScores(properties)
        logs = np.log(conditions)
        self._usual = np.mean(logs, axis=1, keepdims=True)
        # Conditions that hardly vary among the observed galaxies teach nothing about other ones.
        self._unit = np.maximum(np.std(logs, axis=1, keepdims=True), 0.02)
        design, degrees = self._design(properties, conditions)
        self._linear = degrees <= 1
        normal = self._normal(values)
        self._centre, fitted = _ridge(design, degrees, normal)
        residuals = normal - fitted
        sizes = np.abs(residuals)
        sizes = np.log(sizes + 0.3 * sizes.mean(axis=1, keepdims=True) + 1e-9)
        self._log_scatter, log_scatter = _ridge(design[self._linear], 2 * degrees[self._linear], sizes)
        residuals /= np.exp(log_scatter)
        self._width = np.maximum(residuals.std(axis=1, keepdims=True), 1e-3)
        self.own = _soften(residuals / self._width)

    def __call__(self, values: Array, properties: Array, conditions: Array) -> Array:
        """Return other images' values on the scale. A missing property or condition is taken as the usual."""
        design, _ = self._design(properties, conditions)
        scatter = np.exp(self._log_scatter @ design[self._linear]) * self._width
        return _soften((self._normal(values) - self._centre @ design) / scatter)

    def standard(self, properties: Array) -> Array:
        """Return properties in standard deviations of the observed ones."""
        return np.asarray(
            np.nan_to_num(self._properties(properties)).clip(-_FURTHEST_COVARIATE, _FURTHEST_COVARIATE)
        )

    def _design(self, properties: Array, conditions: Array) -> tuple[Array, Array]:
        standard = self.standard(properties)
        powers: list[Sequence[int]] = [
            chosen
            for degree in range(4)
            for chosen in combinations_with_replacement(range(len(standard)), degree)
        ]
        terms = [standard[list(chosen)].prod(axis=0) for chosen in powers]
        terms += list(
            np.nan_to_num((np.log(conditions) - self._usual) / self._unit).clip(
                -_FURTHEST_CONDITION, _FURTHEST_CONDITION
            )
        )
        return np.stack(terms), np.array([*map(len, powers), *[1] * len(conditions)])


def _soften(values: Array) -> Array:
    """Limit the pull of outliers, without a ceiling at which worse and worst would tie."""
    return np.asarray(_SOFTENING * np.arcsinh(values / _SOFTENING))


def _ridge(design: Array, degrees: Array, targets: Array) -> tuple[Array, Array]:
    """Return coefficients for each row of ``targets``, and its leave-one-out predictions.

    Each row gets the penalty that predicts it best, so a small sample gets a simple trend.
    """
    gram, products, some = design @ design.T, targets @ design.T, thinned(design.shape[1])
    inverses = [
        np.linalg.inv(gram + np.diag(np.choose(degrees, [1e-9, 0.3, penalty, 10 * penalty])))
        for penalty in _PENALTIES
    ]

    def left_out(inverse: Array, rows: Array | slice, images: slice) -> Array:
        leverage = np.einsum("ti,ti->i", inverse @ design[:, images], design[:, images])
        errors = targets[rows, images] - products[rows] @ inverse @ design[:, images]
        return np.asarray(errors / np.maximum(1 - leverage, 0.05))

    best = np.argmin([np.abs(left_out(one, slice(None), some)).mean(axis=1) for one in inverses], axis=0)
    coefficients, predictions = np.empty(products.shape), targets.copy()
    for index in np.unique(best):
        rows = best == index
        coefficients[rows] = products[rows] @ inverses[index]
        predictions[rows] -= left_out(inverses[index], rows, slice(None))
    return coefficients, predictions
