"""Read the moments that --since and --until name, and turn them into conditions."""

import math
import re
import time
from datetime import date, datetime, timedelta
from decimal import Decimal

from mrcore.errors import UsageError
from mrcore.model.conditions import Condition
from mrcore.model.derived import EXACT_TIME, TIME
from mrcore.model.numbers import add_numbers, format_number
from mrcore.model.periods import parse_span
from mrcore.model.zones import time_zone

_MOMENT = (
    r"(?ai)(?P<day>\d{4}-\d\d-\d\d|today|yesterday)?"
    r"(?:(?(day)[T ] *)(?P<hour>\d\d?):(?P<minute>\d\d)"
    r"(?::(?P<second>(?:[0-5]\d|60)(?:[.,]\d+)?))? ?(?P<zone>Z|[+-]\d\d:?\d\d)?)?"
)
# From 1973 to 2286. A shorter number is likelier a compact date, or a span that lacks its unit.
_EPOCH_SECONDS = r"(?a)@?(\d{9,10}(?:\.\d+)?)"
_FORMS = (
    "write 2024-03-01, '2024-03-01 14:00', 14:00, now, today or yesterday with an optional HH:MM,"
    " a span back from now such as 90m, 12h or 7d, or seconds since the epoch"
)


def range_conditions(since: object, until: object, tz: str) -> list[Condition]:
    """Return the conditions that keep the records from `since` and before `until`.

    Either may be None. Each gives a condition on whole seconds, which is all that a time index
    knows. A moment with a fraction gives a second one, which decides within its own second.
    """
    now = time.time()
    first = None if since is None else exact_moment(since, tz, now)
    end = None if until is None else exact_moment(until, tz, now)
    if first is not None and end is not None and first >= end:
        raise UsageError(f"--since {since} is not before --until {until}")
    conditions = []
    for operator, bound, widen in ((">=", first, math.floor), ("<", end, math.ceil)):
        if bound is None:
            continue
        conditions.append(Condition(TIME, operator, str(widen(bound))))
        if bound != widen(bound):
            conditions.append(Condition(EXACT_TIME, operator, format_number(bound)))
    return conditions


def moment(given: object, tz: str = "UTC", now: float | None = None) -> int:
    """Return a moment's seconds since the epoch, rounded up. What names no zone is in `tz`."""
    return math.ceil(exact_moment(given, tz, now))


def exact_moment(given: object, tz: str = "UTC", now: float | None = None) -> Decimal:
    """Return a moment's seconds since the epoch, with any fraction that it names."""
    time_zone(tz)
    now = time.time() if now is None else now
    text = given.isoformat() if isinstance(given, date) else str(given).strip()
    span = 0 if text.lower() == "now" else parse_span(text)
    if span is not None:
        return Decimal(math.ceil(now) - span)
    if match := re.fullmatch(_EPOCH_SECONDS, text):
        return Decimal(match[1])
    try:
        return _calendar_moment(text, tz, now)
    except (ValueError, OverflowError) as error:
        raise UsageError(f"cannot read the time {text!r}: {error}") from None


def _calendar_moment(text: str, tz: str, now: float) -> Decimal:
    """Read a day, a time of day or both. With no day, it is today in `tz`."""
    match = re.fullmatch(_MOMENT, text)
    if not text or not match:
        raise ValueError(_FORMS)
    named = (match["day"] or "today").lower()
    today = datetime.fromtimestamp(now, time_zone(tz)).date()
    if named == "today":
        day = today
    elif named == "yesterday":
        day = today - timedelta(days=1)
    else:
        day = date.fromisoformat(named)
    hour, minute = int(match["hour"] or 0), int(match["minute"] or 0)
    zone = time_zone(match["zone"] or tz)
    start = datetime(day.year, day.month, day.day, hour, minute, tzinfo=zone)
    seconds = Decimal((match["second"] or "0").replace(",", "."))
    return Decimal(add_numbers(int(start.timestamp()), seconds))
