"""The stage after the test: a detector learns from the test's stegos, and is scored on others."""

import shutil
import time
from pathlib import Path
from typing import Any

import numpy as np
from hydra.utils import instantiate
from omegaconf import DictConfig, OmegaConf
from pytorch_lightning import Callback, Trainer

from steglight import spreadsheet
from steglight.arrays import Array
from steglight.data.modules import ImageData
from steglight.errors import BadSetting, TrainingDiverged
from steglight.evaluation import detection
from steglight.runs import console
from steglight.runs.folder import DETECTOR, HARDWARE
from steglight.steganalysis.detector import Bench, Detector, Round, TooFewImages
from steglight.steganalysis.pairs import Pair, PairWriter
from steglight.training.base import Experiment
from steglight.training.trainer import make_trainer

SCORES = "scores.csv"


class Detection:
    """Every rank runs it. Its `writer` must be among the callbacks of the method's test."""

    def __init__(self, config: DictConfig, data: ImageData, home: Path) -> None:
        if not isinstance(config.detector, DictConfig) or "_target_" not in config.detector:
            raise BadSetting("choose a detector first: detector=spam, cnn or srnet")
        make = instantiate(config.detector, _partial_=True, _convert_="all")
        self.detector: Detector = make(seed=config.seed, split_seed=config.data.split_seed)
        self.config = config
        self.covers = data.covers.test
        self.writer = PairWriter(home / DETECTOR / "pairs")

    def check(self, trainer: Trainer) -> None:
        self.detector.check(self.covers, trainer.world_size)

    def run(self, trainer: Trainer, module: Experiment) -> tuple[dict[str, Any] | None, str | None]:
        """Its part of the results, or else why there is none: the method's own are still kept."""
        started = time.process_time()
        trainer.strategy.barrier()
        pairs = self._pairs(module)
        bench = Bench(self.writer.folder.parent, lambda *own: self._trainer(trainer, *own))
        if trainer.is_global_zero:
            console.say(f"Detector: {self.detector.name}, on {len(pairs):,} pairs")
        found = failure = None
        try:
            found = self._figures(pairs, list(self.detector.tested(pairs, bench)), bench, trainer)
            found["cpu_seconds"] = round(time.process_time() - started, 1)
        except (TooFewImages, TrainingDiverged) as error:
            failure = f"there is no detection figure: {error}"
        trainer.strategy.barrier()
        if trainer.is_global_zero and pairs:
            shutil.rmtree(self.writer.folder)
        return found, failure

    def _pairs(self, module: Experiment) -> list[Pair]:
        """With more secrets than covers, the covers go round again."""
        sources = self.detector.sources(self.covers)
        return [
            Pair(self.writer.file(index), name, sources[index % len(sources)])
            for index, name in module.rows["image"][module.rows["fits"] == 1].items()
        ]

    def _trainer(self, first: Trainer, epochs: int, callbacks: list[Callback]) -> Trainer:
        """It has the devices and the loggers of the method's trainer, and none of its limits."""
        asked: Any = OmegaConf.to_container(self.config.trainer)
        options = {key: value for key, value in asked.items() if f"trainer.{key}" in HARDWARE}
        options |= {"max_epochs": epochs, "precision": "32-true"}
        own = DictConfig({"trainer": options, "launch": self.config.launch})
        return make_trainer(own, callbacks, first.loggers)

    def _figures(
        self, pairs: list[Pair], rounds: list[tuple[Round, Array]], bench: Bench, trainer: Trainer
    ) -> dict[str, Any]:
        tested = [(round.number, pair) for round, _ in rounds for pair in round.test]
        scores = np.vstack([scores for _, scores in rounds])
        sources = [pair.source for _, pair in tested]
        figures = detection.summarise(scores, sources)
        if trainer.is_global_zero:
            spreadsheet.write(
                bench.folder / SCORES,
                ["image", "source", "round", "cover", "stego"],
                (
                    [pair.name, pair.source, number, *both]
                    for (number, pair), both in zip(tested, scores.tolist(), strict=True)
                ),
            )
        for logger in trainer.loggers:
            logger.log_metrics({f"detection/{m.name}": figures[m.name] for m in detection.FIGURES})
            logger.save()
        return {
            "detector": self.detector.name,
            "shuffled_labels": self.detector.shuffle_labels,
            "pairs": len(pairs),
            "sources": len({pair.source for pair in pairs}),
            "tested_pairs": len(tested),
            "tested_sources": len(set(sources)),
            "unchanged_pairs": sum(np.array_equal(*pair.images()) for pair in pairs),
            **figures,
            "history": bench.history,
        }
