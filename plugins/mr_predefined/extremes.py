"""Aggregators that keep one value: the lowest or highest, the first or last."""

from collections.abc import Mapping
from typing import Any

from mr_predefined.arguments import Where, field_name
from mr_predefined.conditional import Conditional
from mr_predefined.totals import exact_type
from mrcore import Names, Record, format_number, number, sort_key, texts


class _Extreme(Conditional):
    """The state is the best candidate so far, or None."""

    keeps_highest: bool

    def candidate(self, record: Record) -> Any:
        raise NotImplementedError

    def start(self) -> Any:
        return None

    def add(self, state: Any, record: Record, times: int = 1) -> Any:
        return self.merge(state, self.candidate(record))

    def merge(self, a: Any, b: Any) -> Any:
        if a is None or b is None:
            return b if a is None else a
        return max(a, b) if self.keeps_highest else min(a, b)


class Min(_Extreme):
    """The lowest number in a field.

    Example: mr summarize -i logs --by section 'smallest=Min("result_size")'
    """

    keeps_highest = False

    def __init__(self, field: str, *, where: Where | None = None) -> None:
        self.fields = {field_name(field): number}
        self._restrict(where)

    def candidate(self, record: Record) -> Any:
        return record[0]

    def result_type(self, input_types: Mapping[str, str]) -> str | None:
        return exact_type(self.fields, input_types)

    def finish(self, key: Any, state: Any) -> str | None:
        return None if state is None else format_number(state)


class Max(Min):
    """The highest number in a field.

    Example: mr summarize -i logs --by section 'largest=Max("result_size")'
    """

    keeps_highest = True


class First(_Extreme):
    """A field of the first record: in line order, or by the number in `by`.

    Records that lack that number are left out, and ties go by line order.

    Example: mr summarize -i logs --by ip 'landing=First("path", by="time")'
    """

    keeps_highest = False

    def __init__(self, field: str, by: str | None = None, *, where: Where | None = None) -> None:
        self.field, self.by = field_name(field), by
        self.fields = {field: str} if by is None else {field: str, field_name(by): number}
        self._restrict(where)

    def bind(self, input_names: Names) -> None:
        super().bind(input_names)
        # Read by position, as the field may be `by` itself, which arrives converted.
        self.position = input_names.index(self.field) if self.field in input_names else 0

    def candidate(self, record: Record) -> Any:
        rank = 0 if self.by is None else record[self.by]
        return None if rank is None else (rank, sort_key(record), texts(record)[self.position])

    def result_type(self, input_types: Mapping[str, str]) -> str | None:
        return input_types.get(self.field)

    def finish(self, key: Any, state: Any) -> str | None:
        return None if state is None else str(state[-1])


class Last(First):
    """A field of the last record: in line order, or by the number in `by`.

    Example: mr summarize -i logs --by ip 'exit=Last("path", by="time")'
    """

    keeps_highest = True
