"""Order tokens: texts whose bytes sort as the values that they stand for do."""

import datetime
import re
from collections.abc import Sequence
from decimal import Decimal
from itertools import compress, repeat
from operator import add

from mrcore.model import wire

_INVERTED = str.maketrans("0123456789abcdef", "fedcba9876543210")
_EPOCH = datetime.datetime(1970, 1, 1, tzinfo=datetime.timezone.utc)
_MICROSECOND = datetime.timedelta(microseconds=1)
_EXPONENT_BIAS = 1 << 27
_PLAIN_NUMBER = r"[1-9][0-9]{0,30}(?:\.[0-9]{0,30}|)"


def order_token(value: object, descending: bool) -> str:
    """Encode a value as text whose byte order is the order of the values.

    Missing values come first. No token is the start of another, so several may be joined. The
    first character is 0 for a missing value, 1 for text, and 2, 3 or 4 for a number: before zero,
    zero, or after it.
    """
    if value is None or value == "":
        return "0"
    if isinstance(value, str):
        return "1" + _terminated(wire.encode(value).hex(), descending)
    if isinstance(value, datetime.datetime):
        aware = value if value.tzinfo else value.replace(tzinfo=datetime.timezone.utc)
        value = (aware - _EPOCH) // _MICROSECOND
    elif isinstance(value, datetime.date):
        value = value.toordinal()
    if not isinstance(value, int | float | Decimal):
        raise TypeError(f"`order` takes text, numbers, dates and datetimes, not {value!r}")
    if not value:
        return "3"
    before_zero = (value < 0) != descending
    return ("2" if before_zero else "4") + _terminated(_magnitude(value), before_zero)


def number_tokens(texts: Sequence[str], descending: bool) -> list[str]:
    """Return the `order_token` of each text that is a plain number of at least 1, or else ""."""
    lines = "\n".join([*texts, ""])
    if lines.count("\n") != len(texts) or not re.fullmatch(f"(?:{_PLAIN_NUMBER}\n)*", lines):
        is_plain = list(map(re.compile(_PLAIN_NUMBER).fullmatch, texts))
        tokens = iter(number_tokens(list(compress(texts, is_plain)), descending))
        return [next(tokens) if plain else "" for plain in is_plain]
    if not texts:
        return []
    lengths = list(map(str.index, lines.replace("\n", ".\n").split(), repeat(".")))
    exponents = {length: f"{length - 1 + _EXPONENT_BIAS:07x}" for length in set(lengths)}
    digits = map(str.rstrip, lines.replace(".", "").split(), repeat("0"))
    magnitudes = "\n".join(map(add, map(exponents.__getitem__, lengths), digits))
    start, end = ("2", "~") if descending else ("4", "!")
    return (start + _terminated(magnitudes, descending).replace("\n", f"{end}\n{start}")).split()


def _magnitude(value: int | float | Decimal) -> str:
    """Encode the size of a number that is not zero: its exponent, and then its digits."""
    if type(value) is int:
        digits = str(abs(value))
        return f"{len(digits) - 1 + _EXPONENT_BIAS:07x}{digits.rstrip('0')}"
    exact = Decimal(value)
    if exact.is_nan():
        raise ValueError("NaN has no place in an order")
    if exact.is_infinite():
        return "f" * 7
    digits = "".join(map(str, exact.as_tuple().digits))
    return f"{exact.adjusted() + _EXPONENT_BIAS:07x}{digits.rstrip('0')}"


def _terminated(digits: str, descending: bool) -> str:
    """End hex digits with a mark below them all, or invert them and end with one above them all."""
    return digits.translate(_INVERTED) + "~" if descending else digits + "!"
