"""The fields that follow from a record's time: the day, the hour and their like."""

from collections.abc import Callable, Sequence
from datetime import datetime, timedelta
from decimal import Decimal
from itertools import compress, repeat

from mrcore import TZ, Derived, add_numbers, format_number, time_zone
from mrcore.model.derived import EXACT_TIME, FRACTION, TIME
from mrcore.model.periods import DAY, HOUR, MINUTE
from mrcore.model.timestamps import seconds_into_hour

_WEEKDAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")
_QUARTER = 15 * MINUTE


def _field(name: str, unit: int, label: Callable[[datetime], str], help: str) -> Derived:
    """Make a field that `label` writes from the time in the zone of the answer."""

    def function(time: str, tz: str) -> str:
        return label(datetime.fromtimestamp(int(time), time_zone(tz))) if time else ""

    return Derived(name, (TIME, TZ), function, help=help, time_unit=unit)


def _monday(moment: datetime) -> str:
    return (moment.date() - timedelta(moment.weekday())).isoformat()


def _seconds(time: str) -> int | str:
    return int(time) if time else ""


def _instant(time: str, fraction: str, tz: str) -> str:
    if not time:
        return ""
    microseconds = int(fraction[:6].ljust(6, "0"))
    moment = datetime.fromtimestamp(int(time), time_zone(tz)).replace(microsecond=microseconds)
    return moment.isoformat(timespec="microseconds")


def _instants(times: Sequence[str], fractions: Sequence[str], tz: str) -> list[str]:
    """Do as `_instant`, but write all except the clock once for each quarter of an hour."""
    if "" in times:
        timed = iter(_instants(list(filter(None, times)), list(compress(fractions, times)), tz))
        return [next(timed) if time else "" for time in times]
    seconds = list(map(int, times))
    quarters = [second // _QUARTER for second in seconds]
    distinct, digits = set(quarters), "0" + "".join(fractions)
    if 4 * len(distinct) <= len(times) and digits.isascii() and digits.isdigit():
        known = {quarter: _around_clock(quarter * _QUARTER, tz) for quarter in distinct}
        if all(head for head, _, _ in known.values()):
            clocks = list(seconds_into_hour())
            rows = zip(map(known.__getitem__, quarters), seconds, fractions, strict=True)
            return [
                f"{head}{clocks[second - hour]}.{(fraction + '000000')[:6]}{offset}"
                for (head, hour, offset), second, fraction in rows
            ]
    return list(map(_instant, times, fractions, repeat(tz)))


def _around_clock(start: int, tz: str) -> tuple[str, int, str]:
    """Return a quarter's text before the minutes, the time of its whole hour, and its offset.

    The first is empty if the hour or the offset changes within the quarter.
    """
    first, last = _instant(str(start), "", tz), _instant(str(start + _QUARTER - 1), "", tz)
    head, clock, offset = first[:14], first[14:19], first[26:]
    is_steady = (head, offset) == (last[:14], last[26:])
    return head if is_steady else "", start - seconds_into_hour()[clock], offset


def _exact_times(times: Sequence[str], fractions: Sequence[str]) -> list[str]:
    if "" in times or "-" in "".join(times):
        return list(map(_exact_time, times, fractions))
    pairs = zip(times, fractions, strict=True)
    return [f"{time}.{fraction}" if fraction else time for time, fraction in pairs]


def _exact_time(time: str, fraction: str) -> str:
    if not time or not fraction:
        return time
    if time.startswith("-"):
        return format_number(add_numbers(int(time), Decimal(f"0.{fraction}")))
    return f"{time}.{fraction}"


CALENDAR_FIELDS = (
    Derived("time", (TIME,), _seconds, help="Whole seconds since the epoch.", alias=True),
    Derived(EXACT_TIME, (TIME, FRACTION), _exact_time, vector=_exact_times),
    Derived(
        "instant",
        (TIME, FRACTION, TZ),
        _instant,
        help="The time to the microsecond: 2024-03-04T00:15:30.250000+00:00.",
        vector=_instants,
    ),
    _field("day", DAY, lambda moment: moment.date().isoformat(), "The date: 2024-03-04."),
    _field("hour", HOUR, lambda moment: f"{moment.hour:02}", "The hour of the day: 00 to 23."),
    _field(
        "minute",
        MINUTE,
        lambda moment: moment.isoformat(timespec="minutes"),
        "The time to the minute: 2024-03-04T00:15+00:00.",
    ),
    _field("week", DAY, _monday, "The date of the week's Monday."),
    _field("month", DAY, lambda moment: moment.date().isoformat()[:7], "The month: 2024-03."),
    _field("weekday", DAY, lambda moment: _WEEKDAYS[moment.weekday()], "Mon to Sun."),
)
