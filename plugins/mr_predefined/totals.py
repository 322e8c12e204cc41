"""Aggregators that count and add."""

import decimal
from typing import Any

from mr_predefined.arguments import field_name
from mrcore import Aggregator, Number, Record, add_numbers, format_number, number

_MEAN_DIGITS = 15


class Count(Aggregator):
    """The number of records.

    Example: mr summarize -i logs --by status 'hits=Count()'
    """

    def start(self) -> int:
        return 0

    def add(self, state: int, record: Record, times: int = 1) -> int:
        return state + times

    def merge(self, a: int, b: int) -> int:
        return a + b

    def finish(self, key: Any, state: int) -> int:
        return state


class Sum(Aggregator):
    """The exact sum of a field. Missing values count as 0.

    Example: mr summarize -i logs --by status 'bytes=Sum("result_size")'
    """

    def __init__(self, field: str) -> None:
        self.fields = {field_name(field): number}

    def start(self) -> Number:
        return 0

    def add(self, state: Number, record: Record, times: int = 1) -> Number:
        return add_numbers(state, record[0] or 0, times)

    def merge(self, a: Number, b: Number) -> Number:
        return add_numbers(a, b)

    def finish(self, key: Any, state: Number) -> str:
        return format_number(state)


class Mean(Aggregator):
    """The mean of a field, without its missing values.

    The sum is exact. The mean is rounded to 15 digits, or to a whole number if that has more.

    Example: mr summarize -i logs --by status 'mean=Mean("result_size")'
    """

    def __init__(self, field: str) -> None:
        self.fields = {field_name(field): number}

    def start(self) -> tuple[Number, int]:
        return 0, 0

    def add(self, state: tuple[Number, int], record: Record, times: int = 1) -> tuple[Number, int]:
        value = record[0]
        return state if value is None else (add_numbers(state[0], value, times), state[1] + times)

    def merge(self, a: tuple[Number, int], b: tuple[Number, int]) -> tuple[Number, int]:
        return add_numbers(a[0], b[0]), a[1] + b[1]

    def finish(self, key: Any, state: tuple[Number, int]) -> str | None:
        if not state[1]:
            return None
        mean = decimal.Context(prec=_MEAN_DIGITS).divide(*state)
        if mean.adjusted() >= _MEAN_DIGITS:
            mean = decimal.Context(prec=mean.adjusted() + 1).divide(*state)
        return format_number(mean)
