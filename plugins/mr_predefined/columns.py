"""Work on whole columns of grouped rows, for the methods that are marked `@batched`."""

import operator
from collections.abc import Callable, Iterable, Sequence
from itertools import compress
from types import NoneType
from typing import Any

from mrcore import MISSING, Groups, Number, add_numbers, encode, number
from mrcore.model.numbers import quantity

_MOST_DIGITS = 20


def converted(column: Sequence[str], convert: Callable[[str], Any]) -> Sequence[Any]:
    """Return what a field's converter makes of each text, or None where the text is missing."""
    if convert is str:
        return column
    texts = list(set(column).difference(MISSING))
    if convert in (number, quantity) and _are_whole_numbers(texts):
        convert = int
    known = dict(zip(texts, map(convert, texts), strict=True)) | dict.fromkeys(MISSING)
    return list(map(known.__getitem__, column))


def sort_keys(groups: Groups) -> list[bytes]:
    """Return each row's `sort_key`, which is its line."""
    lines = map("\t".join, zip(*groups.columns.values(), strict=True))
    return encode("\n".join([*lines, ""])).split(b"\n")[:-1]


def extremes(groups: Groups, values: Iterable[Any], highest: bool) -> list[Any]:
    """Return each group's lowest or highest value, or None if it has none but None."""
    is_better = operator.gt if highest else operator.lt
    best: list[Any] = [None] * groups.size
    for group, value in zip(groups.numbers, values, strict=True):
        if value is not None and (best[group] is None or is_better(value, best[group])):
            best[group] = value
    return best


def keeping(groups: Groups, mask: Sequence[object]) -> Groups:
    """Return the same groups, with only the rows whose item in `mask` is true."""
    return Groups(
        groups.size,
        list(compress(groups.numbers, mask)),
        list(compress(groups.times, mask)),
        {name: list(compress(column, mask)) for name, column in groups.columns.items()},
    )


def totals(groups: Groups, amounts: Iterable[int]) -> list[int]:
    """Add up a whole number for each row, by group."""
    found = [0] * groups.size
    for group, amount in zip(groups.numbers, amounts, strict=True):
        found[group] += amount
    return found


class RowStatistics:
    """The `Statistics` of groups, given each row's number or None."""

    def __init__(self, groups: Groups, values: Sequence[Number | None]) -> None:
        self._groups = groups
        self._values = values

    def counts(self) -> Sequence[int]:
        pairs = zip(self._values, self._groups.times, strict=True)
        return totals(self._groups, (0 if value is None else times for value, times in pairs))

    def sums(self) -> Sequence[Number]:
        groups = self._groups
        present: Sequence[Any] = self._values
        kinds = set(map(type, present))
        if NoneType in kinds:
            present = [value or 0 for value in present]
        if kinds <= {int, NoneType}:
            return totals(groups, map(operator.mul, present, groups.times))
        sums: list[Number] = [0] * groups.size
        for group, value, times in zip(groups.numbers, present, groups.times, strict=True):
            sums[group] = add_numbers(sums[group], value, times)
        return sums

    def extremes(self, highest: bool) -> Sequence[Number | None]:
        return extremes(self._groups, self._values, highest)


def _are_whole_numbers(texts: Sequence[str]) -> bool:
    digits = "".join(texts)
    return digits.isascii() and digits.isdigit() and max(map(len, texts)) <= _MOST_DIGITS
