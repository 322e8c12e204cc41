"""Exact decimal numbers, read from text and written back."""

import decimal
import re
from decimal import Decimal

Number = int | Decimal

_DECIMAL = re.compile(r"[+-]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][+-]?[0-9]{1,3})?")
_EXACT = decimal.Context(prec=decimal.MAX_PREC, Emax=decimal.MAX_EMAX, Emin=decimal.MIN_EMIN)
# Python limits the digits of an int read from or written to text; Decimal has no such limit.
_INT_DIGITS = 100

# Both the micro sign and the Greek letter are in use.
_DURATION_PART = r"([0-9]{1,30}(?:\.[0-9]{1,30})?|\.[0-9]{1,30})(ns|[u\u00b5\u03bc]s|ms|s|m|h)"
DURATION = f"(?:{_DURATION_PART}){{1,6}}"
_SECONDS = {"ns": "1e-9", "ms": "1e-3", "s": "1", "m": "60", "h": "3600"}


def number(text: str) -> Number:
    """Convert an ASCII decimal to an int or a Decimal. Unlike `float`, this loses no digit."""
    if text.isdigit() and text.isascii() and len(text) <= _INT_DIGITS:
        return int(text)
    if not _DECIMAL.fullmatch(text):
        raise ValueError("not a number")
    return Decimal(text)


def quantity(text: str) -> Number:
    """Convert a number as `number` does, or a duration such as `20ms` or `1m30s` to its seconds."""
    if text.isdigit() and text.isascii() and len(text) <= _INT_DIGITS:
        return int(text)
    if _DECIMAL.fullmatch(text):
        return Decimal(text)
    if not re.fullmatch(f"[+-]?{DURATION}", text):
        raise ValueError("not a number")
    seconds = Decimal(0)
    for count, unit in re.findall(_DURATION_PART, text):
        seconds = _EXACT.fma(Decimal(count), Decimal(_SECONDS.get(unit, "1e-6")), seconds)
    return seconds.copy_negate() if text[0] == "-" else seconds


def add_numbers(total: Number, value: Number, times: int = 1) -> Number:
    """Return `total + value * times`, with no rounding."""
    if type(total) is int and type(value) is int:
        return total + value * times
    return _EXACT.fma(value, times, total)


def format_number(value: Number) -> str:
    """Write a number with no exponent, no trailing fractional zeros and no `-0`."""
    if type(value) is int:
        return str(value)
    return format(_EXACT.normalize(value), "f") if value else "0"


def is_number(text: str) -> bool:
    return _DECIMAL.fullmatch(text) is not None
