"""The sender's choices: how much of the image to use, and at what prices.

None of them is part of the format. The receiver reads what was chosen.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from math import ceil, isqrt
from typing import NamedTuple

import numpy as np

from steglight.arrays import Array, Image
from steglight.coding import bits
from steglight.errors import NoRoom, PayloadTooLarge
from steglight.methods.places import choose_place
from steglight.methods.samples import Rules, from_planes, scattered, to_planes
from steglight.methods.transport import prices
from steglight.methods.transport.ans import Stack
from steglight.methods.transport.coder import Coder, whiten
from steglight.methods.transport.context import PHASES
from steglight.methods.transport.header import NONCE_BITS, Ending, Plan
from steglight.methods.transport.spreading import stir_of
from steglight.methods.transport.symbols import Area, Phase, count_tiles, find_lattice

# More samples than these gain little, and work should follow the payload rather than the image.
SAMPLES_PER_BIT = 64
FEWEST_SAMPLES = 1 << 17
# Early phases make the later ones noisier, so a large payload may need them to take extra.
EAGERNESS = (1.15, 1.5)
MOST_BITS_PER_SAMPLE = 6

# Chooses a phase's price from its number, its yield, the price before it and the bits left.
Policy = Callable[[int, prices.Yield, int, int], int]


class Room(NamedTuple):
    size: int  # Bytes promised, so less than what random bits reached.
    margin: int
    schedule: list[int]


class Sender:
    def __init__(self, coder: Coder, cover: Image, rules: Rules, sealed: bool = False) -> None:
        self.coder = coder
        self.cover = cover
        self.lowest_price = prices.lowest_price(rules)
        self.planes = planes = to_planes(cover)
        self.all_tiles = count_tiles(planes)
        lattice = find_lattice(planes, rules)
        grain = () if lattice else Area(planes, rules, min(self.all_tiles, 256)).grain()
        self.plan = Plan(coder.model, sealed, rules, lattice, grain, self.all_tiles)
        length = len(self._plan_bits(self.plan)) + len(Ending().to_bits(planes))
        self.place = choose_place(planes, rules, length)
        self.displaced = self.place.read(planes)
        self.place.write(planes, 0)  # Both sides predict with these bits cleared.

    def embed(self, payload: bytes) -> Image:
        """Goes from the least distortion to the most room, and ends with what `room` promises."""
        plausible = 8 * len(payload) < MOST_BITS_PER_SAMPLE * self.planes.size
        tiles = self._tiles_for(len(payload))
        while plausible:
            plan = replace(self.plan, tiles=tiles)
            if (stego := self._try(payload, plan, partial(self._share, 1))) is not None:
                return stego
            if tiles == self.all_tiles:
                break
            tiles = min(4 * tiles, self.all_tiles)

        room = self.room()
        if len(payload) <= room.size + 2 * room.margin:
            attempts: list[tuple[int, Policy]] = [
                (0, partial(self._share, more)) for more in EAGERNESS
            ]
            attempts += [
                (nonce, lambda phase, *_: room.schedule[phase]) for nonce in range(1 << NONCE_BITS)
            ]
            for nonce, policy in attempts:
                if (
                    stego := self._try(payload, replace(self.plan, nonce=nonce), policy)
                ) is not None:
                    return stego
        if room.size <= 0:
            raise NoRoom("the image has no room: it is too small or too noisy")
        raise PayloadTooLarge(len(payload), room.size)

    def room(self) -> Room:
        """Fill the whole image with random bits, as many as each phase takes."""
        area = Area(self.planes.copy(), self.plan.rules, self.all_tiles)
        schedule: list[int] = []
        total = symbols = 0
        for number in range(PHASES):
            stir = stir_of(schedule[0]) if schedule else 0
            phase = self.coder.read(area, self.plan, self.place, number, stir)
            noise = bits.noise(bytes([number]), MOST_BITS_PER_SAMPLE * len(phase.symbols) + 256)
            trials = Trials(self.coder, phase, Stack.holding(noise), None)
            schedule.append(prices.most_bits(trials.taken, self.lowest_price))
            values, left = trials.run(schedule[-1])
            area.write(phase, values)
            total += len(trials.stack.bits) - len(left.bits)
            symbols += len(phase.symbols)
        # Other bits give another yield. On flat and saturated covers, where it varies most, its
        # deviation is about its square root, and choosing the best prices has flattered it too.
        margin = isqrt(symbols) + 6 * isqrt(max(total, 0)) + total // 100
        spent = len(self.displaced) + (PHASES - 1) * prices.LONGEST_LINK
        return Room((total - margin - spent) // 8, margin // 8 + 16, schedule)

    def _tiles_for(self, size: int) -> int:
        rules = self.plan.rules
        probes = self.planes.ravel()[scattered(4096, self.planes.size)]
        share = rules.allows(probes).mean() * (1 - len(rules.keep) / self.planes.shape[1])
        wanted = max(SAMPLES_PER_BIT * 8 * size, FEWEST_SAMPLES)
        return min(self.all_tiles, ceil(self.all_tiles * wanted / max(share * self.planes.size, 1)))

    def _share(
        self, eagerness: float, phase: int, taken: prices.Yield, guess: int, left: int
    ) -> int:
        wanted = min(left, eagerness * left / (PHASES - phase))
        return prices.enough_bits(taken, self.lowest_price, guess, wanted, at_least=wanted == left)

    def _try(self, payload: bytes, plan: Plan, policy: Policy) -> Image | None:
        area = Area(self.planes.copy(), plan.rules, plan.tiles)
        message = np.concatenate([self.displaced, bits.from_bytes(payload)])
        stack = Stack.holding(whiten(message, self._plan_bits(plan)))
        stir, price = 0, prices.FIRST_GUESS
        for number in range(PHASES):
            phase = self.coder.read(area, plan, self.place, number, stir)
            trials = Trials(self.coder, phase, stack, price if number else None)
            price = policy(number, trials.taken, price, len(stack.bits))
            values, stack = trials.run(price)
            area.write(phase, values)
            stir = stir if number else stir_of(price)
            if not len(stack.bits):
                ending = Ending(stir if number else 0, price, number, len(values), stack.state)
                low = np.concatenate([self._plan_bits(plan), ending.to_bits(area.planes)])
                self.place.write(area.planes, low)
                return from_planes(area.planes, self.cover)
        return None

    def _plan_bits(self, plan: Plan) -> Array:
        return plan.to_bits(self.planes, 8 * self.cover.itemsize)


class Trials:
    """The coder costs little beside the predictor, so prices are judged by really running it."""

    def __init__(self, coder: Coder, phase: Phase, stack: Stack, previous: int | None) -> None:
        self.tables = coder.tables
        self.symbols = phase.symbols
        self.stack = stack
        self.previous = previous

    def run(self, price: int) -> tuple[Array, Stack]:
        stack = self.stack
        if self.previous is not None:
            stack = prices.push_link(stack, self.previous, price)
        return stack.embed(self.symbols, self.tables, price)

    def taken(self, price: int) -> int:
        return len(self.stack.bits) - len(self.run(price)[1].bits)
