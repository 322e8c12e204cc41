"""What the usual timestamps mean, whatever the machine's locale and zone.

Each reader returns whole seconds since the epoch, or a `WallClock` for a timestamp with no offset,
and raises ValueError for any other text. `fraction_digits` gives what the whole seconds leave out.
The readers are plain, since the core's `TimestampParser` calls them only a few times for each hour.
"""

import re
from datetime import date, datetime, timedelta, tzinfo
from functools import cache

from mr_fields.shapes import reads_at
from mrcore import Number, add_numbers, number
from mrcore.model.numbers import quantity
from mrcore.model.periods import DAY, EPOCH, HOUR

MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")

# Patterns with no groups, for a format to find a timestamp in its line.
CLF_TIMESTAMP = r"\d\d/[A-Z][a-z][a-z]/\d\d\d\d:\d\d:\d\d:\d\d [+-]\d\d\d\d"
ISO_TIMESTAMP = r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(?:\.\d{1,9})?(?:Z|[+-]\d\d:?\d\d)"

_YEAR = r"(?P<year>\d{4})"
_DAY = r"(?P<day>\d\d?)"
_MONTH_NAME = (
    r"(?P<month>(?i:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?))"
)
_WEEKDAY = r"(?:(?i:mon|tue|wed|thu|fri|sat|sun)[a-z]{0,6},? )?"
_CLOCK = r"(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,]\d*)?)?"
_COMPACT_CLOCK = r"(?P<hour>\d\d|\d(?=:)):?(?P<minute>\d\d)(?::?(?P<second>\d\d)(?:[.,]\d*)?)?"
# What follows the clock. After an offset, Go writes a name, and Java a name in brackets.
_HALF_AND_ZONE = (
    r"(?: ?(?P<half>[AaPp][Mm])\b)? ?"
    r"(?:(?P<offset>(?:UTC|GMT)?[+-][0-9:]{2,5}|Z)(?: [\w+-]{3,5}|\[[\w/+-]{1,40}\])?"
    r"|(?P<zone>[A-Za-z]{1,5}))?"
)
_TIME_OF_DAY = rf"(?:(?:[:T]|,? +){_CLOCK}{_HALF_AND_ZONE})?"

# 2024-03-03T10:15:30.25+01:00, 2024/03/03 10:15, 20240303T101530Z
_ISO = (
    rf"{_YEAR}(?P<mark>[-/.]|(?=\d{{4}}[Tt _]))(?P<month>\d\d)(?P=mark)(?P<day>\d\d)"
    rf"(?:(?:[Tt_]| +){_COMPACT_CLOCK}{_HALF_AND_ZONE})?"
)
_LAYOUTS = (
    _ISO,
    # 03/Mar/2024:10:15:30 +0100; 31 Jan 2024; Wed, 31 Jan 2024 10:15:30 GMT
    rf"{_WEEKDAY}{_DAY}(?P<mark>[-/ ]){_MONTH_NAME}(?P=mark){_YEAR}{_TIME_OF_DAY}",
    # 31.01.2024. Dots are used only where the day comes first.
    rf"{_DAY}\.(?P<month>\d\d?)\.{_YEAR}{_TIME_OF_DAY}",
    # Jan 31, 2024 2:15:30 PM
    rf"{_WEEKDAY}{_MONTH_NAME}  ?{_DAY},? {_YEAR}{_TIME_OF_DAY}",
    # Wed Jan 31 10:15:30 UTC 2024
    rf"{_WEEKDAY}{_MONTH_NAME}  ?{_DAY} {_CLOCK}{_HALF_AND_ZONE} {_YEAR}",
)
_DAY_AND_MONTH_IN_ANY_ORDER = r"\d\d?([-/])\d\d?\1\d\d(?:\d\d)?(?!\d)"

_OFFSET = r"(?:UTC|GMT)?([+-])([01][0-9]|2[0-3])(?::?([0-5][0-9]))?"
_NUMBER = r"(\d{1,19})(?:\.(\d{0,20}))?(?:[eE]\+?(\d\d?))?"
# How many digits of a count since the epoch are a fraction of a second, by the count's length.
# These span 1973 to 2286; other lengths are likelier a duration or a compact date. Windows and
# .NET count tenths of a µs in 18 digits, which no log does in ns.
_FRACTION_LENGTHS = {9: 0, 10: 0, 12: 3, 13: 3, 15: 6, 16: 6, 19: 9}
# The shape of a count of seconds, ms, µs or ns since 2001.
_USUAL_COUNT = r"0{10}(?:000){0,3}(?:\.0*)?"
_CLOCK_FRACTION = r"(?:\d:\d\d:\d\d|\d{8}[Tt _]\d{6}|-\d\d[Tt _]\d{6})[.,](\d+)"
_COMPACT_MINUTE = r"(?:19|20)\d\d(?:0\d|1[012])[0-3]\d[012]\d[0-5]\d"


class AmbiguousDate(ValueError):
    """A date such as 03/04/2024, which has its day first in some countries and second in others."""


class WallClock(int):
    """The time of a timestamp with no offset, in seconds since the epoch as if it were UTC."""

    # An abbreviation such as EST, which does not name one zone the world over.
    zone_name = ""
    # Whether this is the second time that the clock showed it, after being put back.
    repeated = False

    def seconds(self, zone: tzinfo) -> int:
        """Return the seconds since the epoch, if the clock was in `zone`."""
        return self - _offset_of(self._moment(zone))

    def is_in(self, zone: tzinfo) -> bool:
        """Tell whether `zone` went by the timestamp's abbreviation then, or has none."""
        name = self._moment(zone).tzname() or ""
        return name == self.zone_name or not name.isalpha()

    def _moment(self, zone: tzinfo) -> datetime:
        """Place the clock in a zone. A time that is shown twice is the earlier, unless told."""
        first = (EPOCH + timedelta(seconds=self)).replace(tzinfo=zone)
        if not (self.zone_name or self.repeated):
            return first
        second = first.replace(fold=1)
        if first.tzname() != second.tzname() == self.zone_name:
            return second
        # In spring's gap the two differ the other way round, and nothing was repeated.
        return second if self.repeated and _offset_of(second) < _offset_of(first) else first


def seconds_place(shape: str) -> slice | None:
    """Return where counts since the epoch of a shape have their seconds, if it is a usual one."""
    return slice(10) if _compiled(_USUAL_COUNT).fullmatch(shape) else None


def fraction_place(shape: str) -> slice | None:
    """Return where `fraction_digits` finds the digits in texts of a shape, if that is fixed."""
    if seconds_place(shape):
        point = shape.find(".")
        return None if point > 10 else slice(11 if point == 10 else 10, None)
    if ":" not in shape:
        return None
    match = _compiled(_CLOCK_FRACTION).search(shape)
    return slice(*match.span(1)) if match else slice(0)


@reads_at(seconds_place)
def timestamp_seconds(timestamp: str) -> int:
    """Read a count since the epoch, or a date in any of the usual layouts."""
    text = timestamp.strip()
    if text.startswith("["):
        text = text.strip("[] ")
    if text[:9].isdecimal():
        return epoch_seconds(text)
    for layout in _LAYOUTS:
        match = _compiled(layout).fullmatch(text)
        if match:
            return _matched_seconds(match)
    if re.match(_DAY_AND_MONTH_IN_ANY_ORDER, text):
        raise AmbiguousDate(timestamp)
    return epoch_seconds(text)


def iso_seconds(timestamp: str) -> int:
    """Read `2024-03-03T10:15:30.25+01:00`, `2024/03/03 10:15:30,25` and their shorter forms."""
    match = _compiled(_ISO).fullmatch(timestamp.strip())
    if not match:
        raise ValueError(timestamp)
    return _matched_seconds(match)


@reads_at(seconds_place)
def epoch_seconds(count: str) -> int:
    """Read seconds, ms, µs or ns since the epoch, told apart by their size."""
    return int(_split_epoch(count)[0])


@reads_at(fraction_place)
def fraction_digits(timestamp: str) -> str:
    """Return the digits of the fraction of a second in what `timestamp_seconds` reads."""
    try:
        return _split_epoch(timestamp.strip("[] "))[1]
    except ValueError:
        return clock_fraction(timestamp)


def number_or_time(text: str) -> Number:
    """Read a number, a duration, or a timestamp as seconds. With no zone, it is taken for UTC."""
    try:
        return quantity(text)
    except ValueError:
        pass
    try:
        seconds = int(timestamp_seconds(text))
    except (ValueError, OverflowError):
        raise ValueError("it is not a number, nor a timestamp in a usual layout") from None
    fraction = fraction_digits(text)
    return add_numbers(seconds, number(f"0.{fraction}")) if fraction else seconds


def clock_fraction(*texts: str) -> str:
    """Return the digits of the fraction in the first time of day that has one."""
    match = _compiled(_CLOCK_FRACTION).search(" ".join(texts))
    return match[1] if match else ""


def clock_seconds(
    year: int, month: int, day: int, hour: int = 0, minute: int = 0, second: int = 0, zone: str = ""
) -> int:
    """Return seconds since the epoch if `zone` is an offset or UTC, and else a `WallClock`."""
    if hour > 23 or minute > 59 or second > 60:
        raise ValueError("no such time of day")
    days = date(year, month, day).toordinal() - EPOCH.toordinal()
    seconds = days * DAY + hour * HOUR + minute * 60 + second
    offset = _named_offset(zone)
    if offset is not None:
        return seconds - offset
    clock = WallClock(seconds)
    clock.zone_name = zone
    return clock


def hour_of_day(hour: int, half: str) -> int:
    """Return the hour on a 24-hour clock, where `half` is AM, PM or nothing."""
    if not half:
        return hour
    is_afternoon = half.upper() == "PM"
    if hour > (23 if is_afternoon else 12):
        raise ValueError("no such hour")
    return hour % 12 + (12 if is_afternoon else 0)


def month_number(name: str) -> int:
    return MONTHS.index(name[:3].title()) + 1


@cache
def _compiled(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern, re.ASCII)


def _matched_seconds(match: re.Match[str]) -> int:
    """Return the time in the groups of a layout."""
    part = match.groupdict("")
    month = part["month"]
    return clock_seconds(
        int(part["year"]),
        int(month) if month.isdecimal() else month_number(month),
        int(part["day"]),
        hour_of_day(int(part["hour"] or 0), part["half"]),
        int(part["minute"] or 0),
        int(part["second"] or 0),
        part["offset"] or part["zone"],
    )


def _split_epoch(count: str) -> tuple[str, str]:
    """Split a count since the epoch into the digits of its seconds and those of their fraction."""
    whole, _, fraction = count.partition(".")
    if not (count.isascii() and whole.isdecimal() and (fraction.isdecimal() or not fraction)):
        match = _compiled(_NUMBER).fullmatch(count)
        if not match:
            raise ValueError(count)
        whole, fraction, exponent = match.groups("")
        shift = int(exponent or 0)
        whole += fraction.ljust(shift, "0")[:shift]
        fraction = fraction[shift:]
    length = len(whole)
    if length not in _FRACTION_LENGTHS or (length == 12 and re.fullmatch(_COMPACT_MINUTE, whole)):
        raise ValueError(count)
    point = length - _FRACTION_LENGTHS[length]
    return whole[:point], whole[point:] + fraction


def _named_offset(zone: str) -> int | None:
    """Return the seconds east of UTC. Return None for no zone, or for an abbreviation."""
    if zone.upper() in ("Z", "UT", "UTC", "GMT"):
        return 0
    match = _compiled(_OFFSET).fullmatch(zone)
    if match:
        seconds = int(match[2]) * HOUR + int(match[3] or 0) * 60
        return -seconds if match[1] == "-" else seconds
    if zone and (not zone.isalpha() or zone.upper() in ("AM", "PM")):
        raise ValueError(zone)
    return None


def _offset_of(moment: datetime) -> int:
    return int((moment.utcoffset() or timedelta()).total_seconds())
