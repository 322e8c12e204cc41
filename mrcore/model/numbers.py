"""Exact decimal numbers, read from text and written back."""

import decimal
import re
from decimal import Decimal

Number = int | Decimal

_DECIMAL = re.compile(r"[+-]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][+-]?[0-9]{1,3})?")
_EXACT = decimal.Context(prec=decimal.MAX_PREC, Emax=decimal.MAX_EMAX, Emin=decimal.MIN_EMIN)
# Python limits the digits of an int read from or written to text; Decimal has no such limit.
_INT_DIGITS = 100


def number(text: str) -> Number:
    """Convert an ASCII decimal to an int or a Decimal. Unlike `float`, this loses no digit."""
    if text.isdigit() and text.isascii() and len(text) <= _INT_DIGITS:
        return int(text)
    if not _DECIMAL.fullmatch(text):
        raise ValueError("not a number")
    return Decimal(text)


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
