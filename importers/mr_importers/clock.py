"""Time stamps as seconds since the epoch, whatever the machine's locale and time zone."""

import re
from collections.abc import Callable
from datetime import date, datetime, timedelta, timezone, tzinfo
from functools import cache, lru_cache

from mrcore import Derived, UsageError

MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
CLF_STAMP = r"\d\d/[A-Z][a-z][a-z]/\d\d\d\d:\d\d:\d\d:\d\d [+-]\d\d\d\d"
ISO_STAMP = r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(?:\.\d{1,9})?(?:Z|[+-]\d\d:?\d\d)"

_HOURS = tuple(f"{hour:02}" for hour in range(24))
_EPOCH = date(1970, 1, 1)


def time_fields(needs: tuple[str, ...], seconds: Callable[..., int]) -> list[Derived]:
    """The fields that follow from `seconds`, which raises ValueError for a bad stamp."""

    def time(*texts: str) -> int | str:
        try:
            return seconds(*texts)
        except ValueError:
            return ""

    def day(*texts: str) -> str:
        try:
            return _iso_day(seconds(*texts) // 86400)
        except (ValueError, OverflowError):
            return ""

    def hour(*texts: str) -> str:
        try:
            return _HOURS[seconds(*texts) // 3600 % 24]
        except ValueError:
            return ""

    return [Derived("time", needs, time), Derived("day", needs, day), Derived("hour", needs, hour)]


def clf_seconds(stamp: str) -> int:
    """Read `03/Mar/2024:10:15:30 +0100`."""
    # Whole stamps seldom repeat, but their hours and their minutes and seconds do.
    return _clf_hour(stamp[:14], stamp[21:27]) + _within_hour(stamp[14:20])


def iso_seconds(stamp: str) -> int:
    """Read `2024-03-03T10:15:30.25+01:00`."""
    zone = stamp[19:40].lstrip(".0123456789")
    return _iso_hour(stamp[:13], zone) + _within_hour(stamp[13:19])


def local_seconds(
    zone: tzinfo, year: int, month: int, day: int, hour: int, minute: int = 0, second: int = 0
) -> int:
    return int(datetime(year, month, day, hour, minute, min(second, 59), tzinfo=zone).timestamp())


def month_number(name: str) -> int:
    return MONTHS.index(name[:3]) + 1


def utc_offset(text: str) -> tzinfo:
    """Read `Z`, `+0100` or `-03:30`."""
    if text in ("Z", "UTC", "GMT"):
        return timezone.utc
    if not (match := re.fullmatch(r"([+-])(\d\d):?([0-5]\d)", text)):
        raise ValueError(text)
    offset = timedelta(hours=int(match[2]), minutes=int(match[3]))
    return timezone(-offset if match[1] == "-" else offset)


@cache
def time_zone(name: str) -> tzinfo:
    """The zone that a `timezone` option names."""
    try:
        return utc_offset(name)
    except ValueError:
        import zoneinfo
    try:
        return zoneinfo.ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise UsageError(f"unknown time zone {name!r}; try UTC, +01:00 or Europe/Paris") from None


@lru_cache(maxsize=4096)
def _clf_hour(text: str, zone: str) -> int:
    day, month, year, hour = int(text[:2]), month_number(text[3:6]), int(text[7:11]), int(text[12:])
    return local_seconds(utc_offset(zone), year, month, day, hour)


@lru_cache(maxsize=4096)
def _iso_hour(text: str, zone: str) -> int:
    year, month, day, hour = int(text[:4]), int(text[5:7]), int(text[8:10]), int(text[11:])
    return local_seconds(utc_offset(zone), year, month, day, hour)


@cache
def _within_hour(text: str) -> int:
    # Only good texts are cached, and there are 3,660 of them.
    if not re.fullmatch(":[0-5][0-9]:(?:[0-5][0-9]|60)", text):
        raise ValueError(text)
    return int(text[1:3]) * 60 + int(text[4:])


@lru_cache(maxsize=4096)
def _iso_day(days: int) -> str:
    return (_EPOCH + timedelta(days)).isoformat()
