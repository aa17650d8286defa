"""A chart's axis, with positions in percent so that the page can draw it at any width."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from matplotlib.ticker import MaxNLocator


@dataclass(frozen=True)
class Axis:
    ticks: tuple[float, ...]  # Round numbers; the first and the last are its ends.

    @classmethod
    def around(cls, values: Sequence[float], integer: bool = False) -> Self:
        low, high = min(values), max(values)
        if high - low < 1e-9:
            margin = 1 if integer else abs(high) / 10 or 1
            low, high = low - margin if low else 0, high + margin
        ticks = MaxNLocator(5, steps=[1, 2, 5, 10], integer=integer).tick_values(low, high)
        return cls(tuple(round(float(tick), 10) for tick in ticks))

    def at(self, value: float) -> float:
        return round(100 * (value - self.ticks[0]) / (self.ticks[-1] - self.ticks[0]), 2)
