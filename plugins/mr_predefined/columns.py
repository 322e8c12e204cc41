"""Convert a whole column at once."""

from collections.abc import Callable, Sequence
from typing import Any

from mrcore import MISSING, number
from mrcore.model.numbers import quantity

_MOST_DIGITS = 20


def converted(column: Sequence[str], convert: Callable[[str], Any]) -> Sequence[Any]:
    """Return what a field's converter makes of each text, or None where the text is missing."""
    if convert is str:
        return column
    if convert in (number, quantity) and _are_whole_numbers(column):
        return list(map(int, column))
    known = {text: None if text in MISSING else convert(text) for text in set(column)}
    return list(map(known.__getitem__, column))


def _are_whole_numbers(column: Sequence[str]) -> bool:
    digits, sizes = "".join(column), set(map(len, column))
    return digits.isascii() and digits.isdigit() and min(sizes) > 0 and max(sizes) <= _MOST_DIGITS
