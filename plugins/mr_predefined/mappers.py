"""Mappers that pick fields and records."""

import re
from collections.abc import Sequence

from mr_predefined.arguments import field_or_position, regex, whole_number
from mrcore import Emitted, Mapper, Names, Record, UsageError, passthrough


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


class SelectMap(Mapper):
    """Emit the first `copy` fields where `pattern` is found in `field`.

    Example: mr run --map 'SelectMap("^GET", "request")' -i logs
    """

    def __init__(self, pattern: str | re.Pattern[str], field: int | str = 0, copy: int = 1) -> None:
        self.pattern = regex(pattern)
        self.field = field_or_position("field", field)
        self.copy = whole_number("copy", copy, 1)

    def bind(self, input_names: Names) -> Sequence[str]:
        copied, self.field = input_names.span(0, self.copy), input_names.pick(self.field)
        self.fields = tuple(dict.fromkeys([*copied, self.field]))
        return copied

    def process(self, input: Record, output: Record) -> Emitted:
        return input if self.pattern.search(input[self.field]) else None


class FilterMap(PickMap):
    """Emit the given fields of the records that meet every condition.

    A condition is FIELD=VALUE or FIELD~REGEX; != and !~ are their opposites.

    Example: mr run --map 'FilterMap("ip", "path", where=["status=404"])' -i logs
    """

    def __init__(self, *fields: int | str, where: str | Sequence[str]) -> None:
        super().__init__(*fields)
        self.conditions = list(map(_condition, [where] if isinstance(where, str) else where))

    def bind(self, input_names: Names) -> Sequence[str]:
        picked = super().bind(input_names)
        tested = [input_names.pick(field) for field, _, _ in self.conditions]
        self.fields = tuple(dict.fromkeys([*picked, *tested]))
        return picked

    def process(self, input: Record, output: Record) -> Emitted:
        for field, pattern, negated in self.conditions:
            if (pattern.search(input[field]) is None) != negated:
                return None
        return input


def _condition(text: str) -> tuple[str, re.Pattern[str], bool]:
    match = re.fullmatch(r"([^=~<>]+?) *(!?)([=~])(?![=~]) *(.*)", text, re.DOTALL)
    if not match:
        raise UsageError(
            f"write a condition as FIELD=VALUE or FIELD~REGEX, or with != or !~, not {text!r}."
            " A pattern can say the rest, as in status~^[45]"
        )
    field, negated, operator, operand = match.groups()
    pattern = regex(operand if operator == "~" else rf"\A{re.escape(operand)}\Z")
    return field, pattern, bool(negated)
