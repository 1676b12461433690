"""Features with a linear classifier."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from steglight.arrays import Array, Image
from steglight.errors import BadSetting
from steglight.settings import check_range
from steglight.steganalysis.detector import Bench, Detector, Round
from steglight.steganalysis.pairs import Pair


class Linear(Detector):
    """Fisher's discriminant on `features`, a function of one uint8 image, grey or RGB.

    Its covariance gets a ridge of `shrinkage` times the number of features for each image.
    """

    def __init__(
        self, features: Callable[[Image], Array], shrinkage: float = 0.25, **options: Any
    ) -> None:
        super().__init__(**options)
        check_range(1e-9, math.inf, shrinkage=shrinkage)
        self.features = features
        self.shrinkage = shrinkage
        self._known: dict[Pair, Array] = {}

    def scores(self, round: Round, bench: Bench) -> Array:
        train, others = (
            np.stack([self._features_of(pair) for pair in pairs])
            for pairs in (round.train, round.validation + round.test)
        )
        deviations = train.std(axis=(0, 1))
        deviations[deviations < 1e-12] = np.inf
        means = train.mean(axis=0)
        within = ((train - means) / deviations).reshape(-1, len(deviations))
        weights = _ridge(within, (means[1] - means[0]) / deviations, self.shrinkage)
        # Unlike a matrix product, this gives equal images equal scores, to the last bit.
        scores: Array = (others * (weights / deviations)).sum(axis=2)
        return scores

    def _features_of(self, pair: Pair) -> Array:
        if pair not in self._known:
            found = [np.ravel(self.features(np.array(image.squeeze()))) for image in pair.images()]
            if not np.isfinite(found).all():
                raise BadSetting(f"the features of {pair.name} are not all finite")
            self._known[pair] = np.array(found, float)
        return self._known[pair]


def _ridge(rows: Array, target: Array, shrinkage: float) -> Array:
    """Solves with the rows' shrunk covariance, up to a factor, through the smaller Gram matrix."""
    count, features = rows.shape
    ridge = shrinkage * features
    if features <= count:
        return np.linalg.solve(rows.T @ rows + ridge * np.eye(features), target)
    explained = np.linalg.solve(rows @ rows.T + ridge * np.eye(count), rows @ target)
    weights: Array = target - rows.T @ explained
    return weights
