"""The report's time axis: the names of periods, the range that is charted, and its steps.

A period is named `2024-03`, `2024-03-04` or `2024-03-04T09:00+01:00`, so that a name starts with
the names of the periods that hold it. Times are whole seconds since the epoch.
"""

from collections.abc import Iterable, Mapping, Sequence
from datetime import date, datetime, tzinfo
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from mrcore.model.periods import DAY, HOUR, MINUTE, Periods

# The name of the whole range, and the lengths of the others.
WHOLE = ""
MONTH_LENGTH = len("2024-03")
DAY_LENGTH = len("2024-03-04")

MOST_DAYS_BY_HOUR = 8
MOST_DAYS_BY_DAY = 190
LONGEST_BY_MINUTE = 12 * HOUR
_LONGEST_BY_SINGLE_MINUTE = 3 * HOUR
_OUTLIER_GAP = 366 * DAY


class Range(NamedTuple):
    """A first and a last second."""

    first: int
    last: int

    @classmethod
    def around(cls, seconds: Iterable[int]) -> "Range":
        """Return the shortest range that holds these times, of which there must be one."""
        times = list(seconds)
        return cls(min(times), max(times))

    @property
    def length(self) -> int:
        return self.last - self.first


def hour_of(seconds: int, zone: tzinfo) -> str:
    """Return the name of the hour that holds a time."""
    hours = Periods(HOUR, zone)
    return hours.label(hours.start(seconds))


@lru_cache(maxsize=2048)
def containing(period: str) -> tuple[str, ...]:
    """Return a period and those that it lies in."""
    return tuple({WHOLE, period[:MONTH_LENGTH], period[:DAY_LENGTH], period})


def steps(span: Range, zone: tzinfo, has_hours: bool) -> tuple[str, list[str]]:
    """Return "hour", "day" or "month" as the step for a range, and the name of each period."""
    days = days_of(span, zone)
    if len(days) > MOST_DAYS_BY_DAY:
        return "month", list(dict.fromkeys(day[:MONTH_LENGTH] for day in days))
    if len(days) > MOST_DAYS_BY_HOUR or not has_hours:
        return "day", days
    # Clocks may change by less than an hour.
    times = (*range(span.first, span.last, 15 * MINUTE), span.last)
    return "hour", list(dict.fromkeys(hour_of(seconds, zone) for seconds in times))


def days_of(span: Range, zone: tzinfo) -> list[str]:
    """Return the name of each day of a range."""
    first, last = (datetime.fromtimestamp(seconds, zone).toordinal() for seconds in span)
    return [date.fromordinal(ordinal).isoformat() for ordinal in range(first, last + 1)]


def minute_steps(span: Range, zone: tzinfo) -> Periods | None:
    """Return the periods of one or five minutes in which to chart a range, if it is short."""
    if span.length > LONGEST_BY_MINUTE:
        return None
    return Periods(MINUTE if span.length <= _LONGEST_BY_SINGLE_MINUTE else 5 * MINUTE, zone)


def month_range(month: str, zone: tzinfo) -> Range:
    """Return the first and the last second of a month."""
    year, number = int(month[:4]), int(month[5:])
    start = datetime(year, number, 1, tzinfo=zone)
    if (year, number) == (9999, 12):
        return Range(int(start.timestamp()), int(start.replace(day=30).timestamp()))
    after = datetime(year + number // 12, number % 12 + 1, 1, tzinfo=zone)
    return Range(int(start.timestamp()), int(after.timestamp()) - 1)


def outlying_months(ranges: Mapping[str, Range], requests: Mapping[str, int]) -> Sequence[str]:
    """Return the months of the few requests that lie over a year from the rest, as 1970 does."""
    months = sorted(ranges)
    clusters = [months[:1]]
    for earlier, later in pairwise(months):
        if ranges[later].first - ranges[earlier].last > _OUTLIER_GAP:
            clusters.append([])
        clusters[-1].append(later)
    main = max(clusters, key=lambda cluster: sum(requests[month] for month in cluster))
    others = [month for month in months if month not in main]
    few, total = sum(requests[month] for month in others), sum(requests.values())
    return others if few <= max(1, total // 100) and 2 * few < total else []
