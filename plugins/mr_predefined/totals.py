"""Aggregators that count and add."""

import decimal
from collections.abc import Mapping
from typing import Any

from mr_predefined.arguments import Where, conditions_of, field_name
from mr_predefined.conditional import Conditional
from mrcore import Fields, Number, Record, add_numbers, format_number, number

_MEAN_DIGITS = 15


class Count(Conditional):
    """The number of records.

    Example: mr summarize -i logs --by status 'hits=Count()'
    """

    def __init__(self, *, where: Where | None = None) -> None:
        self._restrict(where)

    def start(self) -> int:
        return 0

    def add(self, state: int, record: Record, times: int = 1) -> int:
        return state + times

    def merge(self, a: int, b: int) -> int:
        return a + b

    def result_type(self, input_types: Mapping[str, str]) -> str | None:
        return "int"

    def finish(self, key: Any, state: int) -> int:
        return state


class Sum(Conditional):
    """The exact sum of a field. Missing values count as 0.

    Example: mr summarize -i logs --by status 'bytes=Sum("result_size")'
    """

    def __init__(self, field: str, *, where: Where | None = None) -> None:
        self.fields = {field_name(field): number}
        self._restrict(where)

    def start(self) -> Number:
        return 0

    def add(self, state: Number, record: Record, times: int = 1) -> Number:
        return add_numbers(state, record[0] or 0, times)

    def merge(self, a: Number, b: Number) -> Number:
        return add_numbers(a, b)

    def result_type(self, input_types: Mapping[str, str]) -> str | None:
        return exact_type(self.fields, input_types)

    def finish(self, key: Any, state: Number) -> str:
        return format_number(state)


class Mean(Conditional):
    """The mean of a field, without its missing values.

    The sum is exact. The mean is rounded to 15 digits, or to a whole number if that has more.

    Example: mr summarize -i logs --by status 'mean=Mean("result_size")'
    """

    def __init__(self, field: str, *, where: Where | None = None) -> None:
        self.fields = {field_name(field): number}
        self._restrict(where)

    def start(self) -> tuple[Number, int]:
        return 0, 0

    def add(self, state: tuple[Number, int], record: Record, times: int = 1) -> tuple[Number, int]:
        value = record[0]
        return state if value is None else (add_numbers(state[0], value, times), state[1] + times)

    def merge(self, a: tuple[Number, int], b: tuple[Number, int]) -> tuple[Number, int]:
        return add_numbers(a[0], b[0]), a[1] + b[1]

    def result_type(self, input_types: Mapping[str, str]) -> str | None:
        return "double"

    def finish(self, key: Any, state: tuple[Number, int]) -> str | None:
        return _quotient(*state)


class Share(Conditional):
    """The fraction of records that meet a condition, from 0 to 1 and rounded to 15 digits.

    With `where`, it is the fraction of the records that meet that.

    Example: mr summarize -i logs --by day 'errors=Share("status>=500")'
    """

    def __init__(self, condition: Where, *, where: Where | None = None) -> None:
        self._among = () if where is None else conditions_of(where)
        self._watch([*conditions_of(condition), *self._among])

    def start(self) -> tuple[int, int]:
        return 0, 0

    def add(self, state: tuple[int, int], record: Record, times: int = 1) -> tuple[int, int]:
        unmet = self._unmet(record)
        if any(condition in self._among for condition in unmet):
            return state
        return state[0] + (0 if unmet else times), state[1] + times

    def merge(self, a: tuple[int, int], b: tuple[int, int]) -> tuple[int, int]:
        return a[0] + b[0], a[1] + b[1]

    def result_type(self, input_types: Mapping[str, str]) -> str | None:
        return "double"

    def finish(self, key: Any, state: tuple[int, int]) -> str | None:
        return _quotient(*state)


def exact_type(fields: Fields, input_types: Mapping[str, str]) -> str:
    """Return the type of a sum of the first of `fields`, or of one of its numbers."""
    return "int" if input_types.get(next(iter(fields))) == "int" else "decimal"


def _quotient(total: Number, count: int) -> str | None:
    if not count:
        return None
    mean = decimal.Context(prec=_MEAN_DIGITS).divide(total, count)
    if mean.adjusted() >= _MEAN_DIGITS:
        mean = decimal.Context(prec=mean.adjusted() + 1).divide(total, count)
    return format_number(mean)
