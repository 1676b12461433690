"""The reference methods of steganalysis, which change samples by ±1 along a secret path."""

from steglight.methods.additive.adaptive import Adaptive
from steglight.methods.additive.costs import hill
from steglight.methods.additive.matching import LSBMatching

__all__ = ["Adaptive", "LSBMatching", "hill"]
