"""Aggregators that need to know how often each value occurs."""

import decimal
import heapq
import json
from collections.abc import Mapping
from decimal import Decimal
from typing import Any

from mr_predefined.arguments import Where, field_name, flag, one_of, whole_number
from mr_predefined.conditional import Conditional
from mr_predefined.sampling import priorities
from mr_predefined.totals import exact_type
from mrcore import Record, UsageError, encode, format_number, number

Frequencies = dict[Any, int]

_THREE_DIGITS = decimal.Context(prec=3, Emax=decimal.MAX_EMAX, Emin=decimal.MIN_EMIN)


class _Frequencies(Conditional):
    def value(self, record: Record) -> Any:
        return record[0]

    def start(self) -> Frequencies:
        return {}

    def add(self, state: Frequencies, record: Record, times: int = 1) -> Frequencies:
        if (value := self.value(record)) is not None:
            state[value] = state.get(value, 0) + times
        return state

    def merge(self, a: Frequencies, b: Frequencies) -> Frequencies:
        larger, smaller = (a, b) if len(a) >= len(b) else (b, a)
        for value, count in smaller.items():
            larger[value] = larger.get(value, 0) + count
        return larger


class Quantile(_Frequencies):
    """The number at rank ceil(q * n) among a field's n numbers.

    With approx=True, numbers are rounded to three digits. The result is then within 0.5% of the
    exact one, and a group holds at most 900 counts for each power of ten.

    Example: mr summarize -i logs --by section 'p95=Quantile("result_size", 0.95)'
    """

    def __init__(
        self, field: str, q: float, approx: bool = False, *, where: Where | None = None
    ) -> None:
        if not isinstance(q, int | float | Decimal) or not 0 <= q <= 1:
            raise UsageError(f"q must be a number from 0 to 1, such as 0.95, not {q!r}")
        self.fields = {field_name(field): number}
        # Through its text, so that 0.07 of 100 is rank 7 and not a hair above.
        self.q = Decimal(str(q)).as_integer_ratio()
        self.approx = flag("approx", approx)
        self._restrict(where)

    def value(self, record: Record) -> Any:
        value = record[0]
        return _THREE_DIGITS.create_decimal(value) if self.approx and value else value

    def result_type(self, input_types: Mapping[str, str]) -> str | None:
        return exact_type(self.fields, input_types)

    def finish(self, key: Any, state: Frequencies) -> str | None:
        numerator, denominator = self.q
        remaining = -(-numerator * sum(state.values()) // denominator)  # Rounded up, exactly.
        for value in sorted(state):
            remaining -= state[value]
            if remaining <= 0:
                return format_number(value)
        return None


class Top(_Frequencies):
    """The n most frequent values of a field, as a JSON list.

    Ties go in byte order. With by="value", the list has the n highest numbers.

    Example: mr summarize -i logs --by day 'popular=Top("path", 3)'
    """

    def __init__(
        self, field: str, n: int, by: str = "count", *, where: Where | None = None
    ) -> None:
        self.n = whole_number("n", n, 1)
        self.by_value = one_of("by", by, "count", "value") == "value"
        self.fields = {field_name(field): number if self.by_value else str}
        self._restrict(where)

    def add(self, state: Frequencies, record: Record, times: int = 1) -> Frequencies:
        return self._trimmed(super().add(state, record, times))

    def merge(self, a: Frequencies, b: Frequencies) -> Frequencies:
        return self._trimmed(super().merge(a, b))

    def _trimmed(self, state: Frequencies) -> Frequencies:
        if self.by_value and len(state) > 2 * self.n:
            return {value: state[value] for value in heapq.nlargest(self.n, state)}
        return state

    def finish(self, key: Any, state: Frequencies) -> str:
        if not self.by_value:
            return _as_list(heapq.nsmallest(self.n, state, key=lambda v: (-state[v], encode(v))))
        highest: list[str] = []
        for value in sorted(state, reverse=True):
            highest += [format_number(value)] * min(state[value], self.n - len(highest))
        return f"[{', '.join(highest)}]"


class Sample(_Frequencies):
    """A field of n records, each equally likely, as a JSON list.

    One seed gives one sample, on every engine.

    Example: mr summarize -i logs --by status 'examples=Sample("path", 3)'
    """

    def __init__(
        self, field: str, n: int, seed: int | str = 0, *, where: Where | None = None
    ) -> None:
        self.fields = (field_name(field),)
        self.n, self.seed = whole_number("n", n, 1), seed
        self._restrict(where)

    def finish(self, key: Any, state: Frequencies) -> str:
        # With the key in the seed, groups that hold the same values still draw on their own.
        drawn = (
            (priority, value)
            for value, count in state.items()
            for priority in priorities(f"{self.seed}\t{key!a}", value, count)
        )
        return _as_list([value for _, value in heapq.nsmallest(self.n, drawn)])


def _as_list(values: list[str]) -> str:
    return json.dumps(values, ensure_ascii=False)
