"""Compute a derived field for many records, in the fastest way that it declares."""

from collections.abc import Sequence
from itertools import repeat
from typing import Any

from mrcore.model.derived import TIME, Derived
from mrcore.model.periods import window_size
from mrcore.model.timestamps import TimestampParser, find_clock_column

_MOST_WINDOWS_CACHED = 1 << 14
# In place of the value of a window in which the field changes.
_CHANGES = object()


class BoundField:
    """A derived field with the values of its options, so that it takes only the texts of fields.

    `options` has an item for each need: the value of an option, or None for a field.
    """

    def __init__(self, field: Derived, options: Sequence[str | None]) -> None:
        self.field = field
        self._options = options
        # How many fields it needs.
        self.arity = list(options).count(None)
        # The same as `value`, with no step between where the field has no options.
        self.function = field.function if self.arity == len(options) else self.value
        self._windows: dict[int, object] = {}
        # Every `_time` is parsed by the hour, whoever defines it.
        self.parser = TimestampParser(self.value) if field.name == TIME else None

    def value(self, *texts: str) -> object:
        """Compute the field for one record. This is the reference for `values`."""
        return self.field.function(*self._arguments(texts))

    def values(self, *columns: Sequence[str]) -> list[Any]:
        """Compute the field for many records, given a column for each field that it needs."""
        field = self.field
        if self.parser and find_clock_column(columns):
            return self.parser.parse_columns(*columns)
        if field.vector:
            values = list(field.vector(*self._arguments(columns)))
            if len(values) != len(columns[0]):
                raise ValueError(f"the vector form of {field.name} gave a list of another length")
            return values
        if field.time_unit and window_size(field.time_unit) > 1:
            return self._values_by_window(columns[0], window_size(field.time_unit))
        if self.parser and columns[0]:
            # These come without a memo in front, though several in a row may be equal.
            records = list(zip(*columns, strict=True))
            distinct = list(set(records))
            times = dict(zip(distinct, self._each(list(zip(*distinct, strict=True))), strict=True))
            return list(map(times.__getitem__, records))
        return self._each(columns)

    def _each(self, columns: Sequence[Sequence[str]]) -> list[Any]:
        remaining = iter(columns)
        arguments = [next(remaining) if each is None else repeat(each) for each in self._options]
        return list(map(self.field.function, *arguments))

    def _arguments(self, fields: Sequence[Any]) -> list[Any]:
        remaining = iter(fields)
        return [next(remaining) if option is None else option for option in self._options]

    def _values_by_window(self, times: Sequence[str], size: int) -> list[Any]:
        """Compute the field twice for each window of time, and not once for each second."""
        if "" in times:
            timed = iter(self._values_by_window([time for time in times if time], size))
            untimed = self.value("")
            return [next(timed) if time else untimed for time in times]
        if len(self._windows) > _MOST_WINDOWS_CACHED:
            self._windows.clear()
        windows = [int(time) // size for time in times]
        distinct = set(windows)
        unseen = distinct.difference(self._windows)
        if 2 * len(unseen) > len(times):
            return list(map(self.value, times))
        for window in unseen:
            first = self.value(str(window * size))
            last = self.value(str(window * size + size - 1))
            self._windows[window] = first if first == last else _CHANGES
        values = list(map(self._windows.__getitem__, windows))
        if not any(self._windows[window] is _CHANGES for window in distinct):
            return values
        return [
            self.value(time) if value is _CHANGES else value
            for time, value in zip(times, values, strict=True)
        ]
