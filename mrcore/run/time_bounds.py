"""Read the moments that --since and --until name."""

import math
import re
import time
from datetime import date, datetime, timedelta

from mrcore.errors import UsageError
from mrcore.model.zones import time_zone

_SPANS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}
_MOMENT = (
    r"(?i)(?P<day>\d{4}-\d\d-\d\d|today|yesterday)"
    r"(?:[T ] *(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d(?:\.\d+)?))?"
    r" ?(?P<zone>Z|[+-]\d\d:?\d\d)?)?"
)


def moment(given: object, tz: str = "UTC", now: float | None = None) -> int:
    """Seconds since the epoch, rounded up. What names no zone is in `tz`."""
    zone, now = time_zone(tz), time.time() if now is None else now
    text = given.isoformat() if isinstance(given, date) else str(given).strip()
    if span := re.fullmatch(r"(\d{1,9}) ?([smhdw])", text):
        return math.ceil(now) - int(span[1]) * _SPANS[span[2]]
    try:
        if not (match := re.fullmatch(_MOMENT, text)):
            raise ValueError(
                "write 2024-03-01, '2024-03-01 14:00', a span back from now such as 90m, 12h or"
                " 7d, or today or yesterday with an optional HH:MM"
            )
        back = {"today": 0, "yesterday": 1}.get(match["day"].lower())
        today = datetime.fromtimestamp(now, zone).date()
        day = date.fromisoformat(match["day"]) if back is None else today - timedelta(back)
        zone = time_zone(match["zone"]) if match["zone"] else zone
        clock = int(match["hour"] or 0), int(match["minute"] or 0)
        start = datetime(day.year, day.month, day.day, *clock, tzinfo=zone)
        return math.ceil(start.timestamp() + float(match["second"] or 0))
    except (ValueError, OverflowError) as error:
        raise UsageError(f"cannot read the time {text!r}: {error}") from None
