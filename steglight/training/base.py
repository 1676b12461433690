"""The LightningModules that every experiment builds on: one that tests, and one that trains."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np
import pandas as pd
import torch
from pytorch_lightning import LightningModule
from torch import Tensor, nn
from torch.optim import Optimizer

from steglight import models
from steglight.errors import BadSetting, TrainingDiverged
from steglight.evaluation.metrics import means
from steglight.evaluation.rows import PerImage
from steglight.nets.modelfile import ModelFile
from steglight.nets.network import export
from steglight.settings import check_range, keep_plain, plain
from steglight.tasks import Case, Task, Trip

MakeOptimizer = Callable[[Iterable[nn.Parameter]], Optimizer]
# Reading a loss makes the host wait for the GPU, so it is done once in so many steps.
CHECK_EVERY = 50
LOWEST_SCALE = 2**-10


class Experiment(LightningModule):
    """Sends each case through the round trip of `task`, and logs the means as `test/NAME`.

    It serves as it is for methods that learn nothing, and for a stored `model`. `make_method`
    builds the sender, and again the receiver; it gets the restored model as `network`.
    """

    def __init__(
        self,
        make_method: Callable[..., Any],
        task: Task,
        network: nn.Module | None = None,
        model: ModelFile | None = None,
        seed: int = 0,
    ) -> None:
        super().__init__()
        self.make_method = make_method
        self.task = task
        self.network = network
        self.model = model
        self.seed = seed
        self.per_image = PerImage()
        self.seconds_per_image = PerImage()
        # These are of the latest validation or test, with one row for each image.
        self.rows = pd.DataFrame()
        self.seconds = pd.DataFrame()
        # What was logged in this epoch. Lightning's own copies are rounded to float32.
        self.figures: dict[str, float] = {}

    @property
    def epoch(self) -> int:
        """The epoch that figures belong to, counted from 1. The untrained model's is 0."""
        return self.current_epoch + (self.trainer.state.fn == "fit")

    def set_up_method(self, model: ModelFile | None) -> None:
        """Both sides are built from the model file, so its figures are those that a user gets."""
        trained = {}
        if model is not None:
            trained["network"] = models.restore(model, self.device, like=self.network)
        self.sides = self.make_method(**trained), self.make_method(**trained)

    def evaluate(self, case: Case, validating: bool = False) -> Trip:
        """A network that draws noise gets the same for a case, on any rank and in any order."""
        with torch.autocast(self.device.type, enabled=False), self._seeded(case.index):
            return self.task.round_trip(*self.sides, case, validating=validating)

    def on_test_start(self) -> None:
        self.set_up_method(self.model)

    def test_step(self, case: Case) -> Any:
        """Returns the `Trip`, which callbacks get as `outputs`."""
        trip = self.evaluate(case, validating=not self.trainer.testing)
        self.per_image.update(case.index, case.name, trip.metrics)
        seconds = {"send_seconds": trip.send_seconds, "receive_seconds": trip.receive_seconds}
        self.seconds_per_image.update(case.index, case.name, seconds)
        return trip

    def on_test_epoch_end(self) -> None:
        self._log_figures("test", self._gather())

    def _gather(self) -> dict[str, float]:
        self.rows, self.seconds = self.per_image.compute(), self.seconds_per_image.compute()
        self.per_image.reset()
        self.seconds_per_image.reset()
        return means(self.rows)

    def _log_figures(self, stage: str, figures: Mapping[str, float]) -> None:
        """Every rank must hold the same figures already."""
        named = {f"{stage}/{name}": value for name, value in figures.items()}
        self.figures |= named
        self.log("epoch", float(self.epoch))
        for name, value in named.items():
            shown = stage == "val" and name.removeprefix("val/") in self.task.headline
            self.log(name, value, prog_bar=shown)

    @contextmanager
    def _seeded(self, *key: int) -> Iterator[None]:
        """Random draws inside the block leave those of training as they were."""
        with torch.random.fork_rng([self.device] if self.device.type == "cuda" else []):
            self._seed(*key)
            yield

    def _seed(self, *key: int) -> None:
        seed = int(np.random.SeedSequence((self.seed, *key)).generate_state(1)[0])
        # `torch.manual_seed` takes milliseconds, to visit every kind of device.
        torch.default_generator.manual_seed(seed)
        if self.device.type == "cuda":
            torch.cuda.manual_seed(seed)


class Learner(Experiment):
    """Trains `network`. Subclasses give `losses`, or a whole `training_step` that calls `descend`.

    `optimizer` makes one from the weights. Its rate rises over the run's first share `warmup`, and
    falls to 0 over its last share `decay`. A step takes the mean gradient of `accumulate` batches,
    cut to the length `clip_norm`. In a checkpoint, `network` is a name and its arguments.

    It logs `step/*` every `log_every_n_steps`, and `train/*` and `val/*` for each epoch.
    """

    network: nn.Module
    # The methods that `tuning.compile` applies to. They should be functions of tensors alone.
    compilable: tuple[str, ...] = ("losses",)

    def __init__(
        self,
        network: nn.Module | Mapping[str, Any],
        optimizer: MakeOptimizer | None = None,
        warmup: float = 0,
        decay: float = 0,
        clip_norm: float = math.inf,
        accumulate: int = 1,
        **experiment: Any,
    ) -> None:
        if not isinstance(network, nn.Module):
            network = models.untrained(ModelFile(network["name"], network["arguments"], {}))
        super().__init__(network=network, **self.defaults(network) | experiment)
        check_range(0, 1, warmup=warmup, decay=decay)
        check_range(1e-30, math.inf, clip_norm=clip_norm)
        check_range(1, math.inf, accumulate=accumulate)
        self.save_hyperparameters(ignore=["network", "model", "task"], logger=False)
        arguments = plain(getattr(network, "arguments", {}))
        self.hparams["network"] = {"name": type(network).__name__, "arguments": arguments}
        keep_plain(self.hparams)
        self.automatic_optimization = False
        self.make_optimizer = optimizer
        self.warmup = warmup
        self.decay = decay
        self.clip_norm = clip_norm
        self.accumulate = accumulate
        self.progress = 0.0  # The share of the run that is done.
        self.finite = torch.tensor(True)
        self._check_due = self._log_due = False
        # This batch's place among those that are accumulated, and their number.
        self._place, self._batches_in_step = 0, 1
        self._terms: dict[str, list[Tensor]] = defaultdict(list)
        self._terms_logged: dict[str, int] = {}

    def defaults(self, network: Any) -> dict[str, Any]:
        """The `make_method` and `task` that go with this learner, where none is given."""
        return {}

    def losses(self, batch: Any) -> dict[str, Tensor]:
        """Named scalars to log. `loss` is the one to minimise. `batch` is the data module's."""
        raise NotImplementedError

    def export(self) -> ModelFile:
        return export(self.network)

    def training_step(self, batch: Any) -> dict[str, Tensor]:
        losses = self.losses(batch)
        optimizers = self.optimizers()
        self.descend(optimizers[0] if isinstance(optimizers, list) else optimizers, losses["loss"])
        return {name: value.detach() for name, value in losses.items()}

    def configure_optimizers(self) -> list[Optimizer]:
        if self.make_optimizer is None:
            raise BadSetting("training needs an optimizer: give the learner one")
        return [self.make_optimizer(self.network.parameters())]

    def descend(self, optimizer: Any, loss: Tensor) -> None:
        """The backward pass and, once enough batches are accumulated, the optimiser's step."""
        self._watch(loss)
        if self._place == 0:
            optimizer.zero_grad()
        self.manual_backward(loss / self._batches_in_step if self.accumulate > 1 else loss)
        if self._place + 1 < self._batches_in_step:
            return
        if self._log_due or self.clip_norm < math.inf:
            self._measure_and_clip(optimizer)
        with torch.autocast(self.device.type, enabled=False):
            optimizer.step()

    def on_train_start(self) -> None:
        """A checkpoint may have another memory layout, and fused Adam assumes the weights' own."""
        for optimizer in self.trainer.optimizers:
            for weight, state in optimizer.state.items():
                for name, value in state.items():
                    if isinstance(value, Tensor) and value.shape == weight.shape:
                        state[name] = torch.empty_like(weight, dtype=value.dtype).copy_(value)

    def on_train_epoch_start(self) -> None:
        self.figures = {}
        # Dropout and noise then differ between ranks, and are the same after a resume.
        self._seed(self.current_epoch, self.global_rank)

    def on_train_batch_start(self, batch: Any, batch_idx: int) -> None:
        trainer = self.trainer
        batches = trainer.num_training_batches
        self._place = batch_idx % self.accumulate
        self._batches_in_step = int(min(self.accumulate, batches - batch_idx + self._place))
        self._check_due = batch_idx % CHECK_EVERY == 0 or batch_idx + 1 == batches
        due = batch_idx + 1 == batches or self._logs_this_batch()
        self._log_due = due or (self._log_due and self._place > 0)
        epochs = self.current_epoch + (batch_idx + 0.5) / batches
        # Lightning gives -1 for no limit, and a run without an end has no schedule.
        by_steps = (self.global_step + 0.5) / trainer.max_steps
        self.progress = max(0, by_steps, epochs / (trainer.max_epochs or -1))
        rise = self.progress / self.warmup if self.warmup and self.progress else 1
        fall = (1 - self.progress) / self.decay if self.decay else 1
        for optimizer in trainer.optimizers:
            for group in optimizer.param_groups:
                group["lr"] = group.setdefault("initial_lr", group["lr"]) * min(1, rise, fall)

    def on_train_batch_end(self, outputs: Any, batch: Any, batch_idx: int) -> None:
        """`self.log` at every step would slow the small networks, so it gets the steps' means."""
        for name, value in outputs.items():
            self._terms[name].append(value)
        if self._logs_this_batch():
            self._log_figures("step", self._mean_terms(since=self._terms_logged))
            self._terms_logged = {name: len(values) for name, values in self._terms.items()}

    def on_train_epoch_end(self) -> None:
        self._log_figures("train", self._mean_terms(since={}))
        self._terms.clear()
        self._terms_logged = {}

    def on_test_start(self) -> None:
        # Without SyncBatchNorm, which CPUs lack, each rank has statistics of its own.
        if self.trainer.world_size > 1:
            for buffer in self.buffers():
                torch.distributed.broadcast(buffer, 0)
        self._check_weights()
        self.model = self.export()
        self.set_up_method(self.model)

    def on_validation_start(self) -> None:
        self.on_test_start()

    def on_validation_model_zero_grad(self) -> None:
        if self._place + 1 == self._batches_in_step:
            super().on_validation_model_zero_grad()

    def validation_step(self, case: Case) -> Any:
        return self.test_step(case)

    def on_validation_epoch_end(self) -> None:
        self._log_figures("val", self._validation_losses() | self._gather())

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        self._check_weights()

    def _logs_this_batch(self) -> bool:
        every = self.trainer.log_every_n_steps  # type: ignore[attr-defined]
        done = self.trainer.fit_loop.epoch_loop.batch_progress.total.completed
        return bool(every) and (done + 1) % every == 0

    def _mean_terms(self, since: Mapping[str, int]) -> dict[str, float]:
        """The means over steps and ranks, and the current learning rate."""
        figures = {"lr": self.trainer.optimizers[0].param_groups[0]["lr"]}
        for name, values in self._terms.items():
            if recent := values[since.get(name, 0) :]:
                figures[name] = self.trainer.strategy.reduce(torch.stack(recent).mean()).item()
        # In float16, a skipped step has no finite norm.
        return {name: value for name, value in figures.items() if math.isfinite(value)}

    def _validation_losses(self) -> dict[str, float]:
        """`losses` on fixed crops of the validation images. Every rank takes them all."""
        data = self.trainer.datamodule  # type: ignore[attr-defined]
        if type(self).losses is Learner.losses or not hasattr(data, "validation_batches"):
            return {}
        # Without gradients, the compiled parts would be compiled a second time.
        with self._seeded(), torch.compiler.set_stance("force_eager"):
            batches = self.transfer_batch_to_device(data.validation_batches, self.device, 0)
            terms = [{k: float(v) for k, v in self.losses(batch).items()} for batch in batches]
        return means(pd.DataFrame(terms).replace(math.inf, math.nan))

    @property
    def _scaler(self) -> Any:
        return getattr(self.trainer.precision_plugin, "scaler", None)

    def _measure_and_clip(self, optimizer: Optimizer) -> None:
        weights = [weight for group in optimizer.param_groups for weight in group["params"]]
        gradients = [weight.grad for weight in weights if weight.grad is not None]
        norm = nn.utils.get_total_norm(gradients, foreach=True)
        # In float16 the gradients are still scaled up here.
        if self._scaler:
            norm = norm / self._scaler.scale(torch.ones_like(norm))
        if self.clip_norm < math.inf:
            nn.utils.clip_grads_with_norm_(weights, self.clip_norm, norm, foreach=True)
        if self._log_due:
            # A second optimiser's figure is named for its part, as in `discriminator_grad_norm`.
            path = next(name for name, weight in self.named_parameters() if weight is weights[0])
            self._terms[f"{path.partition('.')[0]}_grad_norm".removeprefix("network_")].append(norm)

    def _watch(self, loss: Tensor) -> None:
        self.finite = loss.isfinite() & self.finite
        if self._check_due:
            # The scaler skips each step whose gradients are not finite, and halves its scale.
            stuck = self._scaler is not None and self._scaler.get_scale() < LOWEST_SCALE
            self._go_on_if(self.finite & (not stuck))

    def _check_weights(self) -> None:
        finite = [tensor.isfinite().all() for tensor in self.state_dict().values()]
        self._go_on_if(torch.stack(finite).all())

    def _go_on_if(self, finite: Tensor) -> None:
        """All ranks stop together."""
        if self.trainer.strategy.reduce_boolean_decision(bool(finite), all=True):
            return
        kept = (
            "The checkpoint of the epoch before is kept"
            if self.current_epoch
            else "Nothing was saved"
        )
        precision = "" if self._scaler is None else ", or trainer.precision=32-true"
        raise TrainingDiverged(
            f"the loss is no longer finite in epoch {self.current_epoch + 1}. {kept}; "
            f"try a lower module.optimizer.lr{precision}"
        )
