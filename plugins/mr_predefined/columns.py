"""Convert a whole column at once."""

from collections.abc import Callable, Sequence

from mrcore import MISSING, Number, number

_MOST_DIGITS = 20


def numbers_in(
    column: Sequence[str], convert: Callable[[str], Number] = number
) -> Sequence[Number | None]:
    """Return the number in each text, or None where it is missing."""
    digits, sizes = "".join(column), set(map(len, column))
    if digits.isascii() and digits.isdigit() and min(sizes) and max(sizes) <= _MOST_DIGITS:
        return list(map(int, column))
    known = {text: None if text in MISSING else convert(text) for text in set(column)}
    return list(map(known.__getitem__, column))
