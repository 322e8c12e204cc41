"""Durations in seconds, exactly, from the units and lists that servers log."""

import re
from decimal import Decimal

from mrcore import Noted, Number, add_numbers

# JSON writers give small and large numbers an exponent.
_COUNT = r" *\+?((?:[0-9]{1,40}(?:\.[0-9]{0,40})?|\.[0-9]{1,40})(?:[eE][+-]?[0-9]{1,3})?) *"
_NO_ANSWER = r"(?:-(?:1(?:\.0*)?)?)?"
_UNREADABLE = Noted("", "a duration is empty, since what was logged is not a number of 0 or more")


def in_seconds(decimals: int, count: str) -> str | Noted:
    """Turn a count of milliseconds (3 decimals), microseconds (6) and so on into seconds."""
    if not (count.isascii() and count.isdecimal()):
        plain = total(count)
        if not (isinstance(plain, str) and plain):
            return plain
        count = plain
    whole, _, fraction = count.partition(".")
    digits = whole.zfill(decimals + 1)
    return f"{digits[:-decimals]}.{digits[-decimals:]}{fraction}"


def total(*parts: str) -> str | Noted:
    """Add up the phases of a request. The sum is unknown if one of them is."""
    seconds: Number = Decimal(0)
    for part in parts:
        count = re.fullmatch(_COUNT, part)
        if not count:
            return "" if _is_absent(part) else _UNREADABLE
        seconds = add_numbers(seconds, Decimal(count[1]))
    return format(seconds, "f") if parts else ""


def total_of_tries(times: str) -> str | Noted:
    """Add up nginx's `0.1, 0.2 : -`, which has a time for each server that was tried."""
    return total(*(time for time in re.split("[ ,:]+", times) if not _is_absent(time)))


def _is_absent(text: str) -> bool:
    return bool(re.fullmatch(_NO_ANSWER, text.strip()))
