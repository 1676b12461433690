"""What all detectors share: the split by source picture, and the threshold."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
from pytorch_lightning import Callback, Trainer
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from steglight.arrays import Array
from steglight.data.cache import ImageSet
from steglight.data.sources import shuffled
from steglight.errors import BadData, BadSetting
from steglight.evaluation.detection import centred
from steglight.settings import check_range
from steglight.steganalysis.pairs import Pair

FEWEST_SOURCES = 20
FEWEST_TESTED = 10
SMALLEST_SIDE = 16


class TooFewImages(BadData):
    """A figure from them would mean nothing."""


@dataclass(frozen=True)
class Round:
    """No source has pairs in two of the parts. `number` counts from 1."""

    number: int
    train: list[Pair]
    validation: list[Pair]
    test: list[Pair]

    def with_shuffled_labels(self, seed: int) -> Round:
        """Each round draws its own. Shared ones would tie the rounds' errors together."""
        random = np.random.default_rng((seed, self.number))
        parts = (
            [replace(pair, swapped=random.random() < 0.5) for pair in part]
            for part in (self.train, self.validation, self.test)
        )
        return Round(self.number, *parts)


@dataclass(frozen=True)
class Bench:
    """What the run lends a detector. `trainer` takes the number of epochs, and callbacks."""

    folder: Path
    trainer: Callable[[int, list[Callback]], Trainer]
    # A detector that learns by epochs adds a row for each.
    history: list[dict[str, float]] = field(default_factory=list)


class Detector(ABC):
    """The sources are dealt to `folds`, and each of the first `rounds` is tested in its turn.

    For each, a new detector learns from the others, but for their `validation_share`, which fixes
    its threshold. Files whose names agree up to their last `separator` are of one source.
    `shuffle_labels` is a control: it swaps cover and stego in a random half of all the pairs.
    """

    def __init__(
        self,
        name: str,
        folds: int = 5,
        rounds: int | None = None,
        validation_share: float = 0.15,
        separator: str = ".",
        shuffle_labels: bool = False,
        seed: int = 0,
        split_seed: int = 0,
    ) -> None:
        check_range(2, FEWEST_SOURCES, folds=folds)
        self.rounds = folds if rounds is None else rounds
        check_range(1, folds, rounds=self.rounds)
        check_range(0.01, 0.5, validation_share=validation_share)
        if not isinstance(separator, str) or not separator:
            raise BadSetting(f"the separator must be text, such as _, not {separator}")
        self.name = str(name)
        self.folds = folds
        self.validation_share = validation_share
        self.separator = separator
        self.shuffle_labels = shuffle_labels
        self.seed = seed
        self.split_seed = split_seed

    @abstractmethod
    def scores(self, round: Round, bench: Bench) -> Array:
        """Learn from `round.train`, and score its validation pairs and then its test pairs.

        The result is (pairs, 2), for cover and stego, and higher means more like a stego.
        """

    def check(self, covers: ImageSet, processes: int) -> None:
        """Refuses what it can before the method is trained."""
        for entry in covers.entries:
            if min(entry.window[2:] if entry.window else entry.shape[:2]) < SMALLEST_SIDE:
                raise BadData(f"a detector needs {SMALLEST_SIDE} pixels a side: see {entry.name}")
        if self.separator != "." and not any(self.separator in name for name in covers.names):
            raise BadSetting(f"no test image has detector.separator, {self.separator}, in its name")
        self._check_count(len(set(self.sources(covers))), "the test images are")

    def sources(self, covers: ImageSet) -> list[str]:
        """One for each cover. Copies and tiles of a picture have its digest, and so its source."""
        stems = [name.rpartition(self.separator)[0] or name for name in covers.names]
        names, by_stem = np.unique(stems, return_inverse=True)
        by_digest = len(names) + np.unique(covers.digests, return_inverse=True)[1]
        links = coo_array((np.ones(len(stems)), (by_stem, by_digest)), (2 * len(stems),) * 2)
        groups = connected_components(links, directed=False)[1]
        named = dict(zip(groups[: len(names)], names.tolist(), strict=True))
        return [named[group] for group in groups[by_stem]]

    def tested(self, pairs: Sequence[Pair], bench: Bench) -> Iterator[tuple[Round, Array]]:
        """Each round with the scores of its test pairs, which are over 0 for "stego"."""
        for round in self.split(pairs):
            if self.shuffle_labels:
                round = round.with_shuffled_labels(self.seed)
            validation, test = np.split(self.scores(round, bench), [len(round.validation)])
            yield round, centred(test, validation)

    def split(self, pairs: Sequence[Pair]) -> Iterator[Round]:
        sources = shuffled({pair.source for pair in pairs}, f"folds/{self.split_seed}")
        self._check_count(len(sources), "the method had room in")
        folds = [sources[at :: self.folds] for at in range(self.folds)]

        def pairs_of(chosen: Iterable[str]) -> list[Pair]:
            wanted = set(chosen)
            return [pair for pair in pairs if pair.source in wanted]

        for at in range(self.rounds):
            others = [source for fold in folds[at + 1 :] + folds[:at] for source in fold]
            cut = math.ceil(len(others) * self.validation_share)
            yield Round(at + 1, pairs_of(others[cut:]), pairs_of(others[:cut]), pairs_of(folds[at]))

    def _check_count(self, sources: int, found: str) -> None:
        if sources < FEWEST_SOURCES:
            raise TooFewImages(
                f"too few images: a detector needs {FEWEST_SOURCES} different pictures, and "
                f"{found} {sources}. It learns from test images alone: give more in data.test=DIR"
            )
        tested = sum(at % self.folds < self.rounds for at in range(sources))
        if tested < FEWEST_TESTED:
            raise TooFewImages(
                f"too few images: a detector must be tested on {FEWEST_TESTED} pictures, and "
                f"{self.rounds} of {self.folds} folds hold {tested}. Give more in data.test=DIR, "
                f"or test every fold with detector.rounds={self.folds}"
            )
