"""A figure beside its floor and its target, and how to take fair samples of both."""

import os
import random
import statistics
import time
from dataclasses import dataclass

HEADER = (
    "| Measured | Figure | Floor | The floor is | Ratio | Target | Result |\n|---|--:|--:|---|--:|---|---|"
)

_UNITS = {
    "ms": lambda seconds: f"{seconds * 1000:,.{2 if seconds < 0.01 else 0}f} ms",
    "s": lambda seconds: f"{seconds:.{3 if seconds < 1 else 1}f} s",
    "MB": lambda size: f"{size / 1e6:.1f} MB",
    "lines/s": lambda rate: f"{round(rate, -2):,.0f} lines/s",
    "calls/min": lambda rate: f"{rate:.1f} calls/min",
    "points/h": lambda rate: f"{rate:,.0f} points/h",
    "count": lambda count: f"{count:,}",
}


@dataclass
class Figure:
    """Values are seconds, bytes, or as `unit` says. The target is a `limit`, or `within` times the floor."""

    name: str
    value: float
    floor: float | None = None
    floor_is: str = ""
    unit: str = "ms"
    limit: float | None = None
    within: float | None = None

    def row(self):
        show, is_rate = _UNITS[self.unit], self.unit.endswith("/s")
        # Always a ratio of costs, so that above 1 is worse than the floor.
        ratio = self.floor and (self.floor / self.value if is_rate else self.value / self.floor)
        if self.within:
            target, met = f"≤ {self.within}x", ratio <= self.within
        elif self.limit and is_rate:
            target, met = f"≥ {show(self.limit)}", self.value >= self.limit
        elif self.limit is not None:
            target, met = f"≤ {show(self.limit)}", self.value <= self.limit
        else:
            target, met = "", None
        cells = (
            self.name,
            show(self.value),
            "" if self.floor is None else show(self.floor),
            self.floor_is,
            f"{ratio:.2f}x" if ratio else "",
            target,
            {True: "met", False: "**missed**", None: ""}[met],
        )
        return f"| {' | '.join(cells)} |"


def medians(rounds, **trials):
    """Each trial returns one sample. A round runs them all, in an order of its own."""
    samples = {name: [] for name in trials}
    for _ in range(rounds):
        for name in random.sample(list(trials), len(trials)):
            os.sync()  # or one trial's fsync would pay for the files that another wrote
            samples[name].append(trials[name]())
    return {name: statistics.median(values) for name, values in samples.items()}


def timed(function, *args, **options):
    start = time.perf_counter()
    function(*args, **options)
    return time.perf_counter() - start
