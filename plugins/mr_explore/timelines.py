"""The axes of charts over time, which know what periods lie between two labels."""

import re
from collections.abc import Iterable, Iterator, Sequence
from datetime import date, datetime, timedelta, timezone, tzinfo
from itertools import islice
from math import gcd

from mr_explore.rows import Cells, sorted_rows
from mrcore import MRError
from mrcore.model.periods import FIRST_MONDAY, HOUR, WEEK, Periods

# A day of minutes. One stray timestamp from 1970 must not make millions of rows.
_LONGEST_GAP = 1440
_LONGEST_WHOLE_GAP = 1_000_000

PERIOD_FIELDS = ("period", "minute", "hour", "day", "date", "weekday", "week", "month")

_CYCLES = {
    "hour": [f"{hour:02}" for hour in range(24)],
    "weekday": ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"],
}


class Timeline:
    """A time axis: it orders the labels of periods, and knows which periods lie between two."""

    # The first and the last label, if periods recur.
    cycle_ends: Sequence[str] = ()

    def place(self, label: str) -> int:
        """Return a number that grows with time, or raise ValueError for another kind of label."""
        raise NotImplementedError

    def between(self, earlier: str, later: str) -> Iterator[str]:
        """Yield the labels of the periods between two, without those two."""
        raise NotImplementedError

    def label_at(self, moment: datetime) -> str:
        """Return the label of the period that holds a moment, or an empty text if periods recur."""
        return ""

    def filled(
        self, rows: Iterable[Cells], empty: Cells, reverse: bool, whole: bool = False
    ) -> Iterator[Cells]:
        """Yield the rows in time order, with the cells `empty` for each period that has none.

        Unless `whole`, a long gap becomes one row that says so.
        """
        longest = _LONGEST_WHOLE_GAP if whole else _LONGEST_GAP
        placed = ((str(self.place(row[0])) if row[0] else "", row) for row in rows)
        previous = ""
        for row in sorted_rows(placed, reverse):
            if previous and row[0]:
                ends = (row[0], previous) if reverse else (previous, row[0])
                gap = list(islice(self.between(*ends), longest + 1))
                if len(gap) > longest and whole:
                    raise MRError(
                        f"over {longest:,} periods from {ends[0]} to {ends[1]} are empty, which is"
                        " too many for --fill. Narrow the range with --since and --until."
                    )
                if len(gap) > longest:
                    yield ["(a long gap)", *[""] * len(empty)]
                else:
                    yield from ([label, *empty] for label in (gap[::-1] if reverse else gap))
            previous = row[0]
            yield row


class Timestamps(Timeline):
    """An axis of periods of equal length, with labels such as 2024-03-04T00:15+00:00."""

    def __init__(self, periods: Periods) -> None:
        self.periods = periods

    def place(self, label: str) -> int:
        if not re.fullmatch(r".{10}T[0-9:]{5,8}[+-][0-9:]{5,8}", label):
            raise ValueError(label)
        return int(datetime.fromisoformat(label).timestamp())

    def between(self, earlier: str, later: str) -> Iterator[str]:
        periods = self.periods
        start, end = self.place(earlier), self.place(later)
        written = datetime.fromisoformat(earlier)
        if written.utcoffset() != written.astimezone(periods.zone).utcoffset():
            # It is from another zone, of which only this offset is known.
            periods = periods._replace(zone=written.tzinfo or timezone.utc)
        while (start := periods.after(start)) + periods.seconds // 2 <= end:
            yield periods.label(start)

    def label_at(self, moment: datetime) -> str:
        return self.periods.label(self.periods.start(int(moment.timestamp())))


class _Days(Timeline):
    """An axis of days or weeks, with labels such as 2024-03-04."""

    def __init__(self, step: int) -> None:
        self.step = step

    def place(self, label: str) -> int:
        if not re.fullmatch(r"\d{4}-\d\d-\d\d", label):
            raise ValueError(label)
        return date.fromisoformat(label).toordinal()

    def between(self, earlier: str, later: str) -> Iterator[str]:
        days = range(self.place(earlier) + self.step, self.place(later), self.step)
        return (date.fromordinal(day).isoformat() for day in days)

    def label_at(self, moment: datetime) -> str:
        return (moment.date() - timedelta(moment.weekday() % self.step)).isoformat()


class _Months(Timeline):
    """An axis of months, with labels such as 2024-03."""

    def place(self, label: str) -> int:
        if not re.fullmatch(r"\d{4}-(0[1-9]|1[0-2])", label):
            raise ValueError(label)
        return int(label[:4]) * 12 + int(label[5:]) - 1

    def between(self, earlier: str, later: str) -> Iterator[str]:
        months = range(self.place(earlier) + 1, self.place(later))
        return (f"{month // 12:04}-{month % 12 + 1:02}" for month in months)

    def label_at(self, moment: datetime) -> str:
        return moment.date().isoformat()[:7]


class _Cycle(Timeline):
    """An axis of periods that recur, such as the hours of the day."""

    def __init__(self, labels: Sequence[str]) -> None:
        self.labels = labels
        self.cycle_ends = (labels[0], labels[-1])

    def place(self, label: str) -> int:
        return self.labels.index(label)

    def between(self, earlier: str, later: str) -> Iterator[str]:
        return iter(self.labels[self.place(earlier) + 1 : self.place(later)])


def find_timeline(name: str, rows: Iterable[Cells], zone: tzinfo) -> Timeline | None:
    """Return the axis of the first field, if it is named like a period and all its values fit."""
    timeline: Timeline
    if name in _CYCLES:
        timeline = _Cycle(_CYCLES[name])
    elif name in ("minute", "period"):
        timeline = Timestamps(Periods(60, zone))
    elif name in ("day", "date", "week"):
        timeline = _Days(7 if name == "week" else 1)
    elif name == "month":
        timeline = _Months()
    else:
        return None
    try:
        for row in rows:
            if row[0]:
                timeline.place(row[0])
    except ValueError:
        return None
    return Timestamps(Periods(_longest_step(rows), zone)) if name == "period" else timeline


def _longest_step(rows: Iterable[Cells]) -> int:
    """Return the longest span on the clock that all the labels are a multiple of apart."""
    moments = (datetime.fromisoformat(row[0]) for row in rows if row[0])
    clocks = (int(moment.replace(tzinfo=timezone.utc).timestamp()) for moment in moments)
    first, step = next(clocks, 0), 0
    for clock in clocks:
        step = gcd(step, clock - first)
    step = step or HOUR  # One time on the clock may still be two, in the hour that is repeated.
    # Periods start at multiples of their length, but for weeks, which start on a Monday.
    weekly = gcd(step, first - FIRST_MONDAY)
    return weekly if weekly % WEEK == 0 else gcd(step, first)
