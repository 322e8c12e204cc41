"""Count, add up and rank a column of numbers by group. Python sees only its distinct values."""

from collections.abc import Sequence
from decimal import Decimal
from functools import cached_property

from mr_arrow.vectors import Array, call, number, numbers, numbers_in, pa, paired, take
from mrcore import Number, add_numbers

# pyarrow sorts by counting, which is several times as fast, if values have no more bits than this.
_RADIX_BITS = 12
_MOST_DECIMALS = 18


class Runs:
    """The rows of `size` groups, none of them empty, in an order that makes each group one run."""

    def __init__(self, groups: Array, size: int) -> None:
        self._groups = groups
        self.size = size

    @cached_property
    def _order(self) -> Array:
        low = call("bit_wise_and", self._groups, number((1 << _RADIX_BITS) - 1, "i"))
        order = call("array_sort_indices", low)
        if self.size <= 1 << _RADIX_BITS:
            return order
        high = call("shift_right", self._groups, number(_RADIX_BITS, "i"))
        return take(order, call("array_sort_indices", take(high, order)))

    @cached_property
    def groups(self) -> Array:
        return self.ordered(self._groups)

    @cached_property
    def _lasts(self) -> Array:
        return call("subtract", call("run_end_encode", self.groups).run_ends, number(1, "i"))

    def ordered(self, values: Array) -> Array:
        return take(values, self._order)

    def at_ends(self, ordered: Array) -> Array:
        """Return the last value of each run."""
        return take(ordered, self._lasts)


class ArrowStatistics:
    """The `Statistics` of a column, given each row's code and the number that each stands for."""

    def __init__(
        self, runs: Runs, codes: Array, values: Sequence[Number | None], units: Array, unit: Number
    ) -> None:
        """`units` has each number as a multiple of `unit`."""
        self._runs = runs
        self._codes = runs.ordered(codes)
        self._values = values
        self._units = units
        self._unit = unit

    @classmethod
    def of(
        cls, runs: Runs, codes: Array, values: Sequence[Number | None]
    ) -> "ArrowStatistics | None":
        """Return the statistics, unless a sum might not fit 64 bits."""
        exponents = (int(each.as_tuple().exponent) for each in values if isinstance(each, Decimal))
        decimals = -min(0, min(exponents, default=0))
        if decimals > _MOST_DECIMALS:
            return None
        ratios = ((each or 0).as_integer_ratio() for each in values)
        scale = 10**decimals
        units = [numerator * scale // denominator for numerator, denominator in ratios]
        if max(map(abs, units)) * len(codes) >= 1 << 63:
            return None
        return cls(
            runs, codes, values, numbers(units), Decimal(f"1e-{decimals}") if decimals else 1
        )

    def counts(self) -> Sequence[int]:
        return self._totals(numbers(each is not None for each in self._values))

    def sums(self) -> Sequence[Number]:
        totals = self._totals(self._units)
        return totals if self._unit == 1 else [add_numbers(0, self._unit, each) for each in totals]

    def extremes(self, highest: bool) -> Sequence[Number | None]:
        present = {each for each in self._values if each is not None}
        ranked = [None, *sorted(present, reverse=not highest)]
        rank_of = {value: rank for rank, value in enumerate(ranked)}
        ranks = take(numbers(map(rank_of.__getitem__, self._values), "i"), self._codes)
        # The pairs of each group are above all those before it.
        pairs = paired(self._runs.groups, ranks, self._runs.size, len(ranked))
        best = self._runs.at_ends(call("cumulative_max", pairs))
        return [ranked[pair % len(ranked)] for pair in numbers_in(best)]

    def _totals(self, amounts: Array) -> Sequence[int]:
        """Add up an amount for each code, by group."""
        running = self._runs.at_ends(call("cumulative_sum", take(amounts, self._codes)))
        before = pa.concat_arrays([numbers([0]), running.slice(0, len(running) - 1)])
        return numbers_in(call("subtract", running, before))
