"""What every experiment's LightningModule shares: real round trips, and the optimiser's step."""

import math
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import pandas as pd
import torch
from pytorch_lightning import LightningModule
from torch import Tensor, nn
from torch.optim import Optimizer

from steglight.errors import TrainingDiverged
from steglight.evaluation.rows import PerImage
from steglight.models import restore
from steglight.nets.modelfile import ModelFile
from steglight.nets.network import export
from steglight.tasks import Case, Task, Trip

MakeOptimizer = Callable[[Iterable[nn.Parameter]], Optimizer]
# Reading a loss makes the host wait for the GPU, so it is done once in so many steps.
CHECK_EVERY = 50
LOWEST_SCALE = 2**-10


class Experiment(LightningModule):
    """Evaluates a method. Used as it is for methods that learn nothing, and for stored models."""

    def __init__(
        self,
        make_method: Callable[..., Any],
        task: Task,
        network: nn.Module | None = None,
        model: ModelFile | None = None,
    ) -> None:
        super().__init__()
        self.make_method = make_method
        self.task = task
        self.network = network
        self.model = model
        self.per_image = PerImage()
        self.rows = pd.DataFrame()

    def set_up_method(self, model: ModelFile | None) -> None:
        """Both sides are built from the model file, so its figures are those that a user gets."""
        trained = {}
        if model is not None:
            trained["network"] = restore(model, self.device, like=self.network)
        self.sides = self.make_method(**trained), self.make_method(**trained)

    def evaluate(self, case: Case, validating: bool = False) -> Trip:
        with torch.autocast(self.device.type, enabled=False):
            return self.task.round_trip(*self.sides, case, validating)

    def on_test_start(self) -> None:
        self.set_up_method(self.model)

    def test_step(self, case: Case) -> None:
        self.per_image.update(case.index, case.name, self.evaluate(case).metrics)

    def on_test_epoch_end(self) -> None:
        self.rows = self.per_image.compute()
        self.per_image.reset()


class Learner(Experiment):
    """Trains `network`. Subclasses give `losses`, or a whole `training_step`.

    The learning rate rises over the run's first share `warmup`, and falls to 0 over its last
    share `decay`.
    """

    network: nn.Module
    # The methods that `tuning.compile` applies to. They should be functions of tensors alone.
    compilable: tuple[str, ...] = ("losses",)

    def __init__(
        self,
        optimizer: MakeOptimizer,
        seed: int,
        warmup: float = 0,
        decay: float = 0,
        clip_norm: float = math.inf,
        **experiment: Any,
    ) -> None:
        super().__init__(**experiment)
        self.automatic_optimization = False
        self.make_optimizer = optimizer
        self.seed = seed
        self.warmup = warmup
        self.decay = decay
        self.clip_norm = clip_norm
        self.progress = 0.0
        self.finite = torch.tensor(True)
        self.check_due = False

    def losses(self, batch: Any) -> dict[str, Tensor]:
        """Named terms to log. `loss` is the one to minimise."""
        raise NotImplementedError

    def export(self) -> ModelFile:
        return export(self.network)

    def training_step(self, batch: Any) -> dict[str, Tensor]:
        losses = self.losses(batch)
        self.descend(self.optimizers(), losses["loss"])
        return {name: value.detach() for name, value in losses.items()}

    def configure_optimizers(self) -> list[Optimizer]:
        return [self.make_optimizer(self.network.parameters())]

    def descend(self, optimizer: Any, loss: Tensor) -> None:
        self._watch(loss)
        optimizer.zero_grad()
        self.manual_backward(loss)
        if self.clip_norm < math.inf:
            self._clip([weight for group in optimizer.param_groups for weight in group["params"]])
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
        self.rows = pd.DataFrame()  # An epoch without validation has no such figures.
        # Dropout and noise then differ between ranks, and are the same after a resume.
        key = self.seed, self.current_epoch, self.global_rank
        torch.manual_seed(int(np.random.SeedSequence(key).generate_state(1)[0]))

    def on_train_batch_start(self, batch: Any, batch_idx: int) -> None:
        assert self.trainer.max_epochs is not None
        steps = self.trainer.num_training_batches
        self.check_due = batch_idx % CHECK_EVERY == 0 or batch_idx + 1 == steps
        epochs = self.current_epoch + (batch_idx + 0.5) / steps
        self.progress = epochs / self.trainer.max_epochs
        rise = self.progress / self.warmup if self.warmup else 1
        fall = (1 - self.progress) / self.decay if self.decay else 1
        for optimizer in self.trainer.optimizers:
            for group in optimizer.param_groups:
                group["lr"] = group.setdefault("initial_lr", group["lr"]) * min(1, rise, fall)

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

    def validation_step(self, case: Case) -> None:
        self.per_image.update(case.index, case.name, self.evaluate(case, True).metrics)

    def on_validation_epoch_end(self) -> None:
        self.on_test_epoch_end()

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        self._check_weights()

    @property
    def _scaler(self) -> Any:
        return getattr(self.trainer.precision_plugin, "scaler", None)

    def _clip(self, weights: list[Tensor]) -> None:
        gradients = [weight.grad for weight in weights if weight.grad is not None]
        norm = nn.utils.get_total_norm(gradients, foreach=True)
        # In float16 the gradients are still scaled up here.
        if self._scaler:
            norm = norm / self._scaler.scale(torch.ones_like(norm))
        nn.utils.clip_grads_with_norm_(weights, self.clip_norm, norm, foreach=True)

    def _watch(self, loss: Tensor) -> None:
        self.finite = loss.isfinite() & self.finite
        if self.check_due:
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
