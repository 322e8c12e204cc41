"""Figures and dates as the page writes them."""

from datetime import date
from decimal import Decimal
from http import HTTPStatus

_MONTHS = "January February March April May June July August September October November December"
_UNITS = ("B", "kB", "MB", "GB", "TB", "PB")


def count(value: int) -> str:
    return f"{value:,}"


def brief(value: float) -> str:
    """Write a round number of an axis, as in `20k`."""
    for size, letter in ((1e9, "bn"), (1e6, "M"), (1e3, "k")):
        if value >= size:
            return f"{value / size:g}{letter}"
    return f"{value:g}"


def size(value: float) -> str:
    scaled, power = float(f"{value:.3g}"), 0
    while abs(scaled) >= 1000 and power + 1 < len(_UNITS):
        scaled, power = scaled / 1000, power + 1
    return f"{scaled:g}\N{NO-BREAK SPACE}{_UNITS[power]}"


def share(part: int, whole: int) -> str:
    """Write a percentage, in which some is never shown as none, nor most as all."""
    if part in (0, whole):
        return "100%" if part else "0%"
    percent = 100 * part / whole
    return "<0.1%" if percent < 0.1 else ">99.9%" if percent > 99.9 else f"{percent:.1f}%"


def duration(seconds: float, is_estimate: bool = False) -> str:
    value = Decimal(str(seconds)) * (1000 if seconds < 1 else 1)
    unit = "ms" if seconds < 1 else "s"
    return f"{'≈' if is_estimate else ''}{value.normalize():,f}\N{NO-BREAK SPACE}{unit}"


def status(code: str) -> str:
    try:
        return f"{code} {HTTPStatus(int(code)).phrase}"
    except ValueError:
        return code


def month(period: str) -> str:
    return f"{_MONTHS.split()[int(period[5:7]) - 1]} {period[:4]}"


def short_month(period: str) -> str:
    return f"{month(period)[:3]} {period[:4]}"


def day(period: str) -> str:
    return f"{int(period[8:10])} {month(period)[:3]}"


def moment(timestamp: str) -> str:
    return f"{day(timestamp)} {timestamp[:4]}, {timestamp[11:16]}"


def between(first: str, last: str) -> str:
    """Write two times or periods, with no date or month repeated, as in `3 Mar, 14:20 to 14:29`."""

    def one(name: str) -> str:
        if len(name) == len("2024-03"):
            return short_month(name)
        return f"{day(name)}, {name[11:16]}" if name[10:] else day(name)

    if first[-6:] != last[-6:] and first[10:] and first[:10] == last[:10]:
        return f"{one(first)} ({first[-6:]}) to {last[11:16]} ({last[-6:]})"
    if first[:16] == last[:16]:
        return one(first)
    return f"{one(first)} to {last[11:16] if first[:10] == last[:10] else one(last)}"


def period(name: str, with_offset: bool = False) -> str:
    """Write the name of a month, day, hour or minute."""
    if len(name) == len("2024-03"):
        return month(name)
    weekday = f"{date.fromisoformat(name[:10]):%a}"
    if not name[10:]:
        return f"{weekday} {day(name)} {name[:4]}"
    return f"{weekday} {moment(name)}" + (f" ({name[16:]})" if with_offset else "")
