"""ALIS's conditional GAN for one bit-plane."""

import math
from collections.abc import Mapping
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, l1_loss, mse_loss
from torch.optim import Optimizer

from steglight.errors import BadSetting
from steglight.methods.alis.generators import Discriminator, Generator, other_planes
from steglight.methods.alis.reference import alis
from steglight.nets.modelfile import ModelFile
from steglight.nets.network import export
from steglight.settings import check_range
from steglight.tasks.reversible import ReversibleTask
from steglight.training.base import Learner, MakeOptimizer


def signed(logits: Tensor) -> Tensor:
    """The generator's tanh output, from -1 to 1."""
    return (logits / 2).tanh()


RECONSTRUCTIONS = {
    "l1": lambda logits, bits: l1_loss(signed(logits), 2 * bits - 1),
    "cross_entropy": binary_cross_entropy_with_logits,
}
ADVERSARIALS = {"bce": binary_cross_entropy_with_logits, "least_squares": mse_loss, "none": None}
CALIBRATION_PIXELS = 1 << 19


class BitPlaneGAN(Learner):
    """The GAN of Chang (2020), over batches of `(N, 1, H, W)` uint8.

    The generator's loss is `reconstruction_weight` times the reconstruction loss, plus the
    adversarial one. The discriminator sees seven planes and a candidate for the eighth. It is
    left out for crops under `smallest_judged` pixels a side. The defaults are the paper's.
    """

    network: Generator
    compilable = ("generate", "discriminator_loss", "adversarial_loss")

    def __init__(
        self,
        network: Generator | Mapping[str, Any],
        reconstruction: str = "l1",
        reconstruction_weight: float = 1000,
        adversarial: str | None = "bce",
        discriminator_width: int = 64,
        discriminator_optimizer: MakeOptimizer | None = None,
        smallest_judged: int = 0,
        **learner: Any,
    ) -> None:
        super().__init__(network, **learner)
        check_range(0, math.inf, reconstruction_weight=reconstruction_weight)
        check_range(1, math.inf, discriminator_width=discriminator_width)
        self.reconstruction = _choose("reconstruction", reconstruction, RECONSTRUCTIONS)
        self.reconstruction_weight = reconstruction_weight
        self.smallest_judged = smallest_judged
        self.adversarial = _choose("adversarial", adversarial or "none", ADVERSARIALS)
        self.discriminator = Discriminator(discriminator_width) if self.adversarial else None
        self.make_discriminator_optimizer = discriminator_optimizer or self.make_optimizer

    def defaults(self, network: Generator) -> dict[str, Any]:
        return {"make_method": partial(alis, plane=network.plane), "task": ReversibleTask()}

    def configure_optimizers(self) -> list[Optimizer]:
        optimizers = super().configure_optimizers()
        if self.discriminator is not None and self.make_discriminator_optimizer:
            optimizers.append(self.make_discriminator_optimizer(self.discriminator.parameters()))
        return optimizers

    def losses(self, batch: Tensor) -> dict[str, Tensor]:
        """Without a discriminator, this is all."""
        reconstruction = self.generate(batch)[0]
        return {
            "loss": self.reconstruction_weight * reconstruction,
            "reconstruction": reconstruction,
        }

    def training_step(self, batch: Tensor) -> dict[str, Tensor]:
        if self.discriminator is None or batch.shape[3] < self.smallest_judged:
            return super().training_step(batch)
        optimizers: Any = self.optimizers()
        condition = other_planes(batch, self.network.plane)
        reconstruction, real, fake = self.generate(batch)

        discriminator_loss = self.discriminator_loss(condition, real, fake.detach())
        self.descend(optimizers[1], discriminator_loss)

        with self.toggled_optimizer(optimizers[0]):
            adversarial = self.adversarial_loss(condition, fake, 1)
            loss = adversarial + self.reconstruction_weight * reconstruction
            self.descend(optimizers[0], loss)
        losses = {
            "loss": loss,
            "reconstruction": reconstruction,
            "adversarial": adversarial,
            "discriminator": discriminator_loss,
        }
        return {name: value.detach() for name, value in losses.items()}

    def generate(self, images: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The reconstruction loss, and the real and the synthetic plane, from -1 to 1."""
        logits = self.network(images).float()
        bits = (images >> self.network.plane - 1 & 1).float()
        return self.reconstruction(logits, bits), 2 * bits - 1, signed(logits)

    def discriminator_loss(self, condition: Tensor, real: Tensor, fake: Tensor) -> Tensor:
        on_real = self.adversarial_loss(condition, real, 1)
        return (on_real + self.adversarial_loss(condition, fake, 0)) / 2

    def adversarial_loss(self, condition: Tensor, plane: Tensor, verdict: int) -> Tensor:
        """How far the discriminator is from giving `verdict` on a candidate for the plane."""
        assert self.discriminator is not None
        # Joined as the last axis, they stay channels-last.
        joined = torch.cat([condition.movedim(1, 3), plane.movedim(1, 3)], dim=3)
        scores = self.discriminator(joined.movedim(3, 1))
        loss: Tensor = self.adversarial(scores, torch.full_like(scores, verdict))
        return loss

    def export(self) -> ModelFile:
        data = self.trainer.datamodule  # type: ignore[attr-defined]
        examples = data.examples(CALIBRATION_PIXELS, self.network.tile)
        return export(self.network, examples.to(self.device))


def _choose(key: str, name: str, choices: dict[str, Any]) -> Any:
    if name not in choices:
        raise BadSetting(f"module.{key} is one of {', '.join(choices)}, not {name}")
    return choices[name]
