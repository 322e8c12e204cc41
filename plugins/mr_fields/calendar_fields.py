"""The fields that follow from a record's time: the day, the hour and their like."""

from collections.abc import Callable
from datetime import datetime, timedelta
from decimal import Decimal

from mrcore import TZ, Derived, add_numbers, format_number, time_zone
from mrcore.model.derived import EXACT_TIME, FRACTION, TIME
from mrcore.model.periods import DAY, HOUR, MINUTE

_WEEKDAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")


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


def _exact_time(time: str, fraction: str) -> str:
    if not time or not fraction:
        return time
    if time.startswith("-"):
        return format_number(add_numbers(int(time), Decimal(f"0.{fraction}")))
    return f"{time}.{fraction}"


CALENDAR_FIELDS = (
    Derived("time", (TIME,), _seconds, help="Whole seconds since the epoch.", alias=True),
    Derived(EXACT_TIME, (TIME, FRACTION), _exact_time),
    Derived(
        "instant",
        (TIME, FRACTION, TZ),
        _instant,
        help="The time to the microsecond: 2024-03-04T00:15:30.250000+00:00.",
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
