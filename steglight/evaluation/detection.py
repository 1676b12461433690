"""A detector's figures, from its scores: (pairs, 2), for cover and stego, and high for "stego"."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.ndimage import gaussian_filter1d

from steglight.arrays import Array
from steglight.evaluation.metrics import Metric

P_E = Metric("p_e", "P_E", 3)
FIGURES = P_E, Metric("auc", "AUC", 3), Metric("misses_at_5", "Misses at 5% false alarms", 3)
CAUTION = "A weak detector on few images misses much: a high P_E is no proof of security."
# Where the ROC curve is kept.
FALSE_ALARMS = np.linspace(0, 1, 101)
RESAMPLES = 2000
# The error's curve is smoothed over this share of the scores, so that its least is no mere dip.
SMOOTHING = 0.03


def centred(scores: Array, validation: Array) -> Array:
    """Less the threshold of least error on the `validation` scores, and in their deviations."""
    levels, ranks = np.unique(validation, return_inverse=True)
    threshold = levels[0]
    if len(levels) > 1:
        covers, stegos = (np.bincount(each, minlength=len(levels)) for each in ranks.T)
        wrong = np.cumsum(stegos - covers, dtype=float)[:-1]
        at = gaussian_filter1d(wrong, SMOOTHING * len(levels), mode="nearest").argmin()
        threshold = levels[at : at + 2].mean()
    shifted: Array = (scores - threshold) / (validation.std() or 1)
    return shifted


def errors(scores: Array, weights: Array | None = None) -> tuple[float, float]:
    """The shares of false alarms and of misses, where a score over 0 means "stego"."""
    alarms, found = np.average(scores > 0, axis=0, weights=weights)
    return float(alarms), float(1 - found)


def summarise(scores: Array, sources: Sequence[str]) -> dict[str, Any]:
    """The `FIGURES` of centred scores, with 95% intervals from a Bayesian bootstrap of the sources.

    As in Jeffreys's interval, half a source that is all wrong and half a one that is all right join
    each resample. Otherwise no errors on a few pictures would give an interval without width.
    """
    names, source_of = np.unique(sources, return_inverse=True)
    extended = np.vstack([scores, [[np.inf, -np.inf], [-np.inf, np.inf]]])
    ranks = np.unique(-extended, return_inverse=True)[1]
    random = np.random.default_rng(0)

    def resampled() -> Array:
        prior = random.gamma(0.5, len(scores) / len(names), 2)
        return np.append(random.exponential(size=len(names))[source_of], prior)

    plain = np.append(np.ones(len(scores)), [0, 0])
    draws = [_figures(extended, ranks, resampled()) for _ in range(RESAMPLES)]
    lows, highs = np.quantile(draws, [0.025, 0.975], axis=0).tolist()
    found: dict[str, Any] = {}
    figures = _figures(extended, ranks, plain)
    for metric, figure, low, high in zip(FIGURES, figures, lows, highs, strict=True):
        found[metric.name] = figure
        found[f"{metric.name}_interval"] = [min(low, figure), max(high, figure)]
    found["false_alarms"], found["misses"] = errors(scores)
    return found | {"roc": np.interp(FALSE_ALARMS, *_roc(ranks, plain)).round(4).tolist()}


def _roc(ranks: Array, weights: Array) -> Array:
    """False alarms and detections, as the threshold falls past each level of score."""
    counts = [np.bincount(each + 1, weights, ranks.max() + 2) for each in ranks.T]
    sums = np.cumsum(counts, axis=1)
    shares: Array = sums / sums[:, -1:]
    return shares


def _figures(scores: Array, ranks: Array, weights: Array) -> list[float]:
    alarms, detections = _roc(ranks, weights)
    return [
        sum(errors(scores, weights)) / 2,
        float(np.trapezoid(detections, alarms)),
        float(1 - np.interp(0.05, alarms, detections)),
    ]
