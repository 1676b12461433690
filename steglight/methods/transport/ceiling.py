"""The sender's choice of a ceiling on activity, above which samples are not even predicted.

Prediction is most of the work, and a payload that is far from the capacity hardly moves rough
samples.
"""

import numpy as np

from steglight.methods.transport import ans, prices
from steglight.methods.transport.sender import Trials
from steglight.methods.transport.spreading import HIGHEST_PRICE
from steglight.methods.transport.symbols import PixelArea

# The share of all movement that the samples above the ceiling would have had.
FORGONE = 0.05
LEAST_SAVING = 0.1  # Of the samples.


def choose(area: PixelArea, rate: float, lowest_price: int) -> int:
    """For `rate` bits a sample. 0 if no ceiling is worth its place in the header."""
    symbols, roughness = area.probe()
    trials = Trials.of_noise(area.tables, symbols, 0)
    wanted = rate * len(symbols)
    price = prices.enough_bits(trials.taken, lowest_price, prices.FIRST_GUESS, wanted, False)
    own_prices = np.clip(price + symbols[:, ans.SURCHARGE], 0, HIGHEST_PRICE)
    old, new = (area.tables.spread[at, symbols[:, ans.TABLE]] for at in (HIGHEST_PRICE, own_prices))
    # The area between two cumulative tables is a sample's mean move.
    moves = np.bincount(roughness, abs(new - old).sum(axis=1), minlength=1).cumsum()
    ceiling = 1 + int(np.searchsorted(moves, (1 - FORGONE) * moves[-1]))
    return ceiling if (roughness >= ceiling).sum() > LEAST_SAVING * len(symbols) else 0
