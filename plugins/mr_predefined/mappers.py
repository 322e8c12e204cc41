"""Mappers that pick fields and records."""

import re
from collections.abc import Sequence

from mr_predefined.arguments import field_or_position, regex, whole_number
from mr_predefined.conditional import test_of
from mrcore import Emitted, Mapper, Names, Record, UsageError, passthrough
from mrcore.model import true_text
from mrcore.model.conditions import Where, conditions_of, resolve


class CopyMap(Mapper):
    """Emit the first `copy` fields.

    Example: mr run --map 'CopyMap(2)' -i logs
    """

    def __init__(self, copy: int = 1) -> None:
        self.copy = whole_number("copy", copy, 1)

    def bind(self, input_names: Names) -> Sequence[str]:
        self.fields = input_names.span(0, self.copy)
        return self.fields

    @passthrough
    def process(self, input: Record, output: Record) -> Emitted:
        return input


class PickMap(Mapper):
    """Emit the given fields, stored or derived, in the given order.

    Example: mr run --map 'PickMap("day", "ip")' -i logs
    """

    def __init__(self, *fields: int | str) -> None:
        if not fields:
            raise UsageError('name the fields to pick, as in PickMap("ip", "status")')
        self.picked = [field_or_position("a field", field) for field in fields]

    def bind(self, input_names: Names) -> Sequence[str]:
        self.fields = tuple(map(input_names.pick, self.picked))
        return self.fields

    @passthrough
    def process(self, input: Record, output: Record) -> Emitted:
        return input


@true_text.takes_marked
class SelectMap(Mapper):
    """Emit the first `copy` fields of the records whose `field` has a match of the regex `pattern`.

    Example: mr run --map 'SelectMap("^GET", "request")' -i logs
    """

    def __init__(self, pattern: str | re.Pattern[str], field: int | str = 0, copy: int = 1) -> None:
        self.pattern = regex(pattern)
        self.field = field_or_position("field", field)
        self.copy = whole_number("copy", copy, 1)

    def bind(self, input_names: Names) -> Sequence[str]:
        copied = input_names.span(0, self.copy)
        self.field = input_names.pick(self.field)
        self.fields = tuple(dict.fromkeys([*copied, self.field]))
        return copied

    def process(self, input: Record, output: Record) -> Emitted:
        text = input[self.field]
        if true_text.MARK in text:
            return input if true_text.searcher(self.pattern)(true_text.unmark(text)) else None
        return input if self.pattern.search(text) else None


class FilterMap(PickMap):
    """Emit the given fields of the records that meet every condition.

    `where` is a list of conditions, such as `status=404`, `path~^/api` or `ip not in 10.0.0.0/8`.

    Example: mr run --map 'FilterMap("ip", "path", where=["status=404"])' -i logs
    """

    def __init__(self, *fields: int | str, where: Where) -> None:
        super().__init__(*fields)
        self._where = conditions_of(where)
        self._parts = list(self._where)

    def bind(self, input_names: Names) -> Sequence[str]:
        picked = super().bind(input_names)
        self._parts = resolve(self._where, input_names)
        tested = [input_names.pick(field) for part in self._parts for field in part.fields]
        self.fields = tuple(dict.fromkeys([*picked, *tested]))
        # A subclass's own `process` gets every record, and filters by calling ours.
        if type(self).process is FilterMap.process:
            self.conditions = self._where
        else:
            self.watched = self._where
        return picked

    @passthrough
    def process(self, input: Record, output: Record) -> Emitted:
        for part in self._parts:
            if not test_of(part)(*[input[field] for field in part.fields]):
                return None
        return input
