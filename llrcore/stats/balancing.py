"""The numerical parts of matching: the terms to balance, a density ratio, and entropy balancing."""

from collections.abc import Callable, Iterator
from itertools import islice

import numpy as np
from scipy.special import expit

from llrcore.arrays import Array

_GALAXIES_PER_TERM = 15
_FIT_IMAGES = 10_000
_NEWTON_STEPS = 60


def thinned(images: int) -> slice:
    """Return an even selection of the images, enough to fit a few dozen coefficients."""
    return slice(None, None, -(-images // _FIT_IMAGES))


def standard_terms(observed: Array, other: Array, *, galaxies: int) -> tuple[Array, Array]:
    """Return the functions of the properties whose means matching makes equal.

    Parameters
    ----------
    observed, other
        Finite magnitude, log size, log index and any axis ratio, with shape ``(properties, images)``.
    galaxies
        The size of the smaller sample, which limits the number of terms.

    Returns
    -------
    tuple of arrays
        ``(terms, images)`` for each sample, with a pooled mean of zero and variance of one. The first terms
        are the properties themselves.
    """
    count = max(len(observed), galaxies // _GALAXIES_PER_TERM)
    pool = np.hstack([side[:, thinned(side.shape[1])] for side in (observed, other)])
    centre = pool.mean(axis=1, keepdims=True)
    knots = np.quantile(pool - centre, [0.5, 0.2, 0.8, 0.05, 0.95], axis=1)

    def evaluate(properties: Array) -> Array:
        return np.stack(list(islice(_terms(properties - centre, knots), count)))

    pooled = evaluate(pool)
    mean, scale = pooled.mean(axis=1, keepdims=True), pooled.std(axis=1, keepdims=True)
    scale[scale < 1e-9] = np.inf  # a constant term becomes zero, and is balanced already
    observed_terms, terms = evaluate(observed), evaluate(other)
    for side in (observed_terms, terms):
        side -= mean
        side /= scale
    return observed_terms, terms


def _terms(properties: Array, knots: Array) -> Iterator[Array]:
    """Yield the terms, the most needed first. Flux is early because the LLR grows about as fast."""
    mag, size, index, *ratios = properties
    yield from properties
    yield (flux := 10 ** (-0.4 * mag))
    pairs = [(mag, size), (size, size), (mag, mag), (mag, index), (size, index), (index, index)]
    pairs += [(flux, size), (flux, index)]
    pairs += [(ratio, other) for ratio in ratios for other in (flux, ratio, size, index, mag)]
    for first, second in pairs:
        yield first * second
    for knot in knots:
        yield from np.maximum(properties - knot[:, None], 0)


def density_ratio_slopes(
    observed_terms: Array, observed_weights: Array, terms: Array, weights: Array, linear: int
) -> Array:
    """Fit log(observed density / other density) by logistic regression.

    Returns one coefficient a term, without the intercept. The weights need not be normalised.
    """
    sides = []
    for side_terms, side_weights in ((observed_terms, observed_weights), (terms, weights)):
        used = np.flatnonzero(side_weights)
        used = used[thinned(used.size)]
        sides.append((side_terms[:, used], side_weights[used] / side_weights[used].sum()))
    sizes = [len(side_weights) for _, side_weights in sides]
    design = np.vstack([np.ones(sum(sizes)), np.hstack([side_terms for side_terms, _ in sides])])
    weight = np.concatenate([side_weights for _, side_weights in sides])
    sign = np.repeat([1.0, -1.0], sizes)
    penalty = np.concatenate([[0.0], ridge(len(terms), linear, min(sizes))])

    def loss(coefficients: Array) -> float:
        return float(weight @ np.logaddexp(0, -sign * (coefficients @ design)))

    def derivatives(coefficients: Array) -> tuple[Array, Array]:
        wrong = expit(-sign * (coefficients @ design))
        return -design @ (weight * sign * wrong), covariance(design, weight * wrong * (1 - wrong))

    return _minimise(loss, derivatives, penalty)[1:]


def balanced_weights(terms: Array, weights: Array, target: Array, penalty: Array) -> Array:
    """Return the weights closest in entropy to ``weights`` under which the terms' means are ``target``.

    The result is ``weights * exp(λ · terms)``, normalised. The ridge ``penalty`` on λ keeps it finite
    where the target cannot be reached, so the caller must check the balance.
    """
    with np.errstate(divide="ignore"):
        log_weights = np.log(weights)

    def tilt(coefficients: Array) -> tuple[Array, float]:
        exponent = log_weights + coefficients @ terms
        tilted = np.exp(exponent - exponent.max())
        return tilted / tilted.sum(), float(exponent.max() + np.log(tilted.sum()))

    def loss(coefficients: Array) -> float:
        return tilt(coefficients)[1] - float(coefficients @ target)

    def derivatives(coefficients: Array) -> tuple[Array, Array]:
        tilted = tilt(coefficients)[0]
        mean = terms @ tilted
        return mean - target, covariance(terms, tilted) - np.outer(mean, mean)

    return tilt(_minimise(loss, derivatives, penalty))[0]


def ridge(terms: int, linear: int, galaxies: int) -> Array:
    """Return each coefficient's penalty. The imbalance it allows falls as 1/n, faster than the error."""
    return np.where(np.arange(terms) < linear, 0.1, 1.0) / galaxies


def covariance(terms: Array, weights: Array) -> Array:
    """Return the weighted second moments of ``(terms, images)`` about zero."""
    scaled = terms * np.sqrt(weights)
    return np.asarray(scaled @ scaled.T)


def _minimise(
    loss: Callable[[Array], float], derivatives: Callable[[Array], tuple[Array, Array]], penalty: Array
) -> Array:
    """Minimise a convex loss plus its ridge penalty by damped Newton steps from zero."""
    point: Array = np.zeros(len(penalty))
    value = loss(point)
    for _ in range(_NEWTON_STEPS):
        gradient, hessian = derivatives(point)
        gradient = gradient + penalty * point
        step = np.linalg.solve(hessian + np.diag(penalty), -gradient)
        if -gradient @ step < 1e-10:
            return np.asarray(point + step)
        for length in 0.5 ** np.arange(40):
            trial = point + length * step
            if (trial_value := loss(trial) + penalty @ trial**2 / 2) < value:
                break
        point, value = trial, trial_value
    return point
