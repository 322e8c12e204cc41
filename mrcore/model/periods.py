"""Periods of equal length on the clock of one zone, such as the five minutes of `--every 5m`."""

import math
import re
from datetime import datetime, timedelta, timezone, tzinfo
from typing import NamedTuple

MINUTE = 60
HOUR = 60 * MINUTE
DAY = 24 * HOUR
WEEK = 7 * DAY
# The epoch was a Thursday.
FIRST_MONDAY = 4 * DAY
EPOCH = datetime(1970, 1, 1)

_UNITS = {"s": 1, "m": MINUTE, "h": HOUR, "d": DAY, "w": WEEK}


def parse_span(text: str) -> int | None:
    """Return the seconds in a span such as `30s`, `5m`, `1h`, `7d` or `1w`, or None."""
    match = re.fullmatch(r"([0-9]{1,9}) ?([smhdw])", text)
    return int(match[1]) * _UNITS[match[2]] if match else None


def window_size(*units: int) -> int:
    """Return the length of the windows in which a value of these time units is computed once.

    Windows are counted from the epoch. One holds at most one start of a period, so a value that is
    the same at both its ends is the same throughout. Today's zones are all whole quarters of an
    hour from UTC, so that their periods start where windows do.
    """
    return math.gcd(15 * MINUTE, *units)


class Periods(NamedTuple):
    """The periods of one length. Days start at the zone's midnight, and weeks on Monday.

    Times are whole seconds since the epoch.
    """

    seconds: int
    zone: tzinfo = timezone.utc

    def start(self, time: int) -> int:
        """Return the start of the period that holds a time."""
        # Only a zone with one offset for all time has one for no time in particular.
        offset = self.zone.utcoffset(None)
        if offset is None:
            offset = datetime.fromtimestamp(time, self.zone).utcoffset() or timedelta()
        clock = time + int(offset.total_seconds())
        origin = FIRST_MONDAY if self.seconds % WEEK == 0 else 0
        elapsed = (clock - origin) % self.seconds
        if self.seconds <= HOUR:
            # The hour that is repeated when daylight saving time ends has periods of its own.
            return time - elapsed
        began = EPOCH + timedelta(seconds=clock - elapsed)
        return int(began.replace(tzinfo=self.zone).timestamp())

    def after(self, start: int) -> int:
        """Return the start of the next period."""
        time = start + self.seconds
        while self.start(time) <= start:  # The clocks went back in this one.
            time += HOUR // 2
        return self.start(time)

    def label(self, start: int) -> str:
        """Name the period with this start, as in `2024-03-04T00:15+00:00`."""
        precision = "seconds" if self.seconds % MINUTE else "minutes"
        return datetime.fromtimestamp(start, self.zone).isoformat("T", precision)
