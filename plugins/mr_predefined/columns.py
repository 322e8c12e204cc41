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
    texts = list(set(column).difference(MISSING))
    if convert in (number, quantity) and _are_whole_numbers(texts):
        convert = int
    known = dict(zip(texts, map(convert, texts), strict=True)) | dict.fromkeys(MISSING)
    return list(map(known.__getitem__, column))


def _are_whole_numbers(texts: Sequence[str]) -> bool:
    digits = "".join(texts)
    return digits.isascii() and digits.isdigit() and max(map(len, texts)) <= _MOST_DIGITS
