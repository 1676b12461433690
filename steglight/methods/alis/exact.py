"""Fixed-point generators, which give the same bits on every machine.

Integers held in float32 add exactly, in any order, while every partial sum stays under 2^24. So
each convolution rounds its input and weights to integers within that bound and runs as plain
matrix products: a library's convolution might choose a Winograd or FFT kernel, which rounds.
"""

import copy
import math
from typing import TYPE_CHECKING

import torch
from torch import Tensor, nn
from torch.nn.functional import pad, pixel_shuffle, pixel_unshuffle

from steglight.arrays import EXACT_BELOW, Array
from steglight.errors import BadData
from steglight.nets.precision import full_precision

if TYPE_CHECKING:
    from steglight.methods.alis.generators import Generator

# Activations have far longer tails than weights, so they get this many times the range.
ACTIVATION_SHARE = 32
HEADROOM = 1.25
# What an input of 1 becomes where all are ±1. Weights then keep 20 bits, which float32 holds.
SIGN_LEVEL = 16.0

Conv = nn.Conv2d | nn.ConvTranspose2d
# Under DDP on GPUs, Lightning swaps BatchNorm2d for other kinds, both before and after training.
Norm = nn.modules.batchnorm._BatchNorm


class ExactConv(nn.Module):
    """Stands in for a convolution and its BatchNorm.

    It takes the generators' three kinds: same size, halving and doubling. The last two become 2×2
    kernels over images whose 2×2 pixel groups are folded into channels.
    """

    kernel: Tensor  # (rows, columns, inputs, outputs), integers
    input_scale: Tensor
    output_scale: Tensor
    bias: Tensor

    def __init__(self, conv: Conv, norm: Norm | None, largest_input: float, signs: bool) -> None:
        """`signs` says that every input is ±1, which leaves the whole range to the weights."""
        super().__init__()
        self.signs = signs
        self.doubling = isinstance(conv, nn.ConvTranspose2d)
        self.halving = conv.stride[0] == 2 and not self.doubling
        self.padding = int(conv.padding[0])
        self.dilation = conv.dilation[0]
        if norm is not None:
            conv = nn.utils.fuse_conv_bn_eval(conv, norm, transpose=self.doubling)
        weight = conv.weight.detach()
        bias = weight.new_zeros(conv.out_channels) if conv.bias is None else conv.bias.detach()
        if self.halving:
            weight = pixel_unshuffle(weight, 2)
        if self.doubling:
            weight = pixel_unshuffle(weight, 2).flip(2, 3).transpose(0, 1)
            bias = bias.repeat_interleave(4)
        kernel = weight.permute(2, 3, 1, 0)
        terms = kernel[..., 0].numel()
        self.limit = math.isqrt(EXACT_BELOW * ACTIVATION_SHARE // terms)
        # Rounding adds at most a half to each weight.
        budget = EXACT_BELOW // (SIGN_LEVEL if signs else self.limit) - terms // 2 - 2
        scale = budget / kernel.abs().sum((0, 1, 2)).clamp(min=1e-20)
        input_scale = SIGN_LEVEL if signs else self.limit / (HEADROOM * max(largest_input, 1e-6))
        self.register_buffer("kernel", (kernel * scale).round().contiguous())
        self.register_buffer("input_scale", weight.new_tensor(input_scale))
        self.register_buffer("output_scale", 1 / (scale * input_scale))
        self.register_buffer("bias", bias.clone())

    def is_exact(self) -> bool:
        largest = self.input_scale.round().abs() if self.signs else self.limit
        largest_sum = self.kernel.abs().sum((0, 1, 2), dtype=torch.float64).max() * largest
        return bool(largest_sum < EXACT_BELOW) and self.kernel.equal(self.kernel.round())

    def forward(self, features: Tensor) -> Tensor:
        integers = (features * self.input_scale).round_().clamp_(-self.limit, self.limit)
        integers = pad(integers, (self.padding,) * 4)
        if self.halving:
            integers = pixel_unshuffle(integers, 2)
        sums = self._correlate(integers.permute(0, 2, 3, 1))
        # Two operations, not one: a fused multiply-add would round differently.
        outputs = (sums * self.output_scale).add_(self.bias).permute(0, 3, 1, 2)
        return pixel_shuffle(outputs, 2)[:, :, 1:-1, 1:-1] if self.doubling else outputs

    def _correlate(self, integers: Tensor) -> Tensor:
        """In a flattened image each tap is an offset, so no window is ever copied."""
        count, height, width, channels = integers.shape
        size = len(self.kernel)
        reach = (size - 1) * self.dilation
        # A GPU may run float32 products at reduced precision, but never float64 ones.
        dtype = torch.float32 if integers.is_cpu else torch.float64
        pixels = integers.reshape(-1, channels).to(dtype)
        sums = pixels.new_zeros(len(pixels), self.kernel.shape[3])
        valid = len(pixels) - reach * (width + 1)
        for tap, weights in enumerate(self.kernel.flatten(0, 1)):
            start = (tap // size * width + tap % size) * self.dilation
            sums[:valid].addmm_(pixels[start : start + valid], weights.to(dtype))
        return sums.view(count, height, width, -1)[:, : height - reach, : width - reach].float()


class ExactGenerator(nn.Module):
    """A generator in fixed point."""

    def __init__(self, generator: Generator, examples: Tensor | None = None) -> None:
        """`examples` set the activations' ranges. Without them, stored values must be loaded."""
        super().__init__()
        self.generator = copy.deepcopy(generator).eval()
        self.generator.whole = True
        largest = {} if examples is None else _largest_inputs(self.generator, examples)
        signed = self.generator.sign_layer()
        for parent in list(self.generator.modules()):
            children = list(parent.named_children())
            for (name, child), (next_name, after) in zip(
                children, [*children[1:], ("", None)], strict=False
            ):
                if isinstance(child, Conv):
                    norm = after if isinstance(after, Norm) else None
                    exact = ExactConv(child, norm, largest.get(child, 1.0), child is signed)
                    parent.add_module(name, exact)
                    if norm is not None:
                        parent.add_module(next_name, nn.Identity())
        if examples is not None:
            self.check()

    def check(self) -> None:
        if not all(layer.is_exact() for layer in self.modules() if isinstance(layer, ExactConv)):
            raise BadData("the generator's weights are outside the range of exact arithmetic")

    def logits(self, image: Array) -> Array:
        """`(height, width)` uint8 to the log-odds that each pixel's bit is 1, in float32."""
        device = next(self.buffers()).device
        with full_precision(device):
            logits: Tensor = self.generator(torch.tensor(image, device=device)[None, None])
        return logits[0, 0].cpu().numpy()


def _largest_inputs(generator: Generator, examples: Tensor) -> dict[nn.Module, float]:
    largest: dict[nn.Module, float] = {}

    def record(layer: nn.Module, inputs: tuple[Tensor]) -> None:
        # `max` would first copy a channels-last tensor, which takes longer than the layer.
        largest[layer] = max(inputs[0].amax().item(), -inputs[0].amin().item())

    convs = [layer for layer in generator.modules() if isinstance(layer, Conv)]
    hooks = [conv.register_forward_pre_hook(record) for conv in convs]
    with full_precision(examples.device):
        generator(examples)
    for hook in hooks:
        hook.remove()
    return largest
