"""What a traditional syslog timestamp leaves out, worked out from the order of a file's lines.

A line's *mark* is its year, with `+` if its hour of the clock may be passing for a second time.
The mark does not depend on a zone, so a dataset can be asked in any.
"""

import re
from bisect import bisect_left
from calendar import isleap
from collections import Counter
from datetime import datetime, timedelta
from itertools import repeat

from mr_fields import WallClock, clock_seconds, month_number
from mrcore import format_option

_EPOCH = datetime(1970, 1, 1)
_DAY = 86400
# A timestamp has no zone, so it may seem up to a day later than its file.
_ZONE_SLACK = _DAY
# How late a line may be written, and still not mean that the clock was put back.
_LATE = 300
# How far a file may step back, as when logs were joined out of order; less over New Year.
_STEP_BACK, _STEP_BACK_A_YEAR = 92 * _DAY, 7 * _DAY
# A file that is appended does not start this long before the dataset's last record.
_LONG_BEFORE = 300 * _DAY
_SHORTEST_WITH_YEAR = len("Mar  3 2024 10:15:30")

YEAR_OPTION = format_option("syslog", year=...)
_PAST_THE_FILE = (
    f"timestamps come out later than their file's date: give its first line's {YEAR_OPTION}"
)
_MOVED_ON = (
    f"a file was taken to start after {YEAR_OPTION}, since it follows the dataset's last record"
)
_A_YEAR_EARLY = (
    f"{YEAR_OPTION} puts timestamps just a year before their file's date; "
    "if that is wrong, leave it out"
)


def lacks_year(timestamp: str) -> bool:
    """Return whether a timestamp has no year. Only traditional ones start with a letter."""
    return timestamp > "A" and (
        len(timestamp) < _SHORTEST_WITH_YEAR or not re.search(r" \d{4}", timestamp)
    )


def dated_seconds(timestamp: str) -> int:
    """Read `Mar  3 2024 10:15:30` or `Mar  3 10:15:30 CET 2024`. Raises ValueError."""
    month, day, clock, *zone, year = timestamp.split()
    if ":" in year:
        clock, year = year, clock
    hour, minute, second = map(int, clock[:8].split(":"))
    return clock_seconds(int(year), month_number(month), int(day), hour, minute, second, *zone)


def wall_clock(timestamp: str, mark: str) -> int:
    """Read `Mar  3 10:15:30`, perhaps with `UTC` after it. Raises ValueError."""
    month, day, clock, *utc = timestamp.split()
    hour, minute, second = int(clock[:2]), int(clock[3:5]), int(clock[6:8])
    if second == 60:
        second = 59  # A leap second stays in its minute.
    year = int(mark[:4])
    seconds = WallClock(clock_seconds(year, month_number(month), int(day), hour, minute, second))
    if mark[4:]:
        seconds.repeated = True
    return int(seconds) if utc else seconds


class Calendar:
    """Follows one file, whose first line is of `year`, or else of the year up to `modified`.

    `after` is the local time of the record that the file follows in its dataset.
    """

    def __init__(self, year: int | None, modified: float, after: datetime | None = None) -> None:
        self._given = year
        self._after = (after.replace(tzinfo=None) - _EPOCH) // timedelta(seconds=1) if after else 0
        self._after_is_repeated = bool(after and after.fold)
        self._latest = int(modified) + _ZONE_SLACK
        self.year = 0
        self._moved_on = False
        # The last line that was in order, and its timestamp up to the hour, with the year's mark.
        self._timestamp = ""
        self._hour = "none"
        self._mark = ""
        # Where the clock was put back from, if this hour is passing again.
        self._put_back_from = 0
        # The timestamp and year before a leap into the next year, which one wrong clock can cause.
        self._before_leap: tuple[str, int] | None = None
        # Why the years may be wrong, for the lines of this hour.
        self.warning = ""

    def mark(self, timestamp: str) -> str:
        """Return the mark of the file's next line, which has this timestamp."""
        if timestamp >= self._timestamp and timestamp.startswith(self._hour):
            if not self._put_back_from:
                self._timestamp = timestamp
                return self._mark
            return self._in_repeated_hour(timestamp)
        try:
            return self._after_a_change(timestamp)
        except ValueError:
            return self._mark

    def marks(self, timestamps: list[str], warnings: Counter[str]) -> list[str]:
        """Return the marks of the file's next lines, and count those that get each warning."""
        is_sorted = sorted(timestamps) == timestamps
        can_skip = is_sorted and max(map(len, timestamps)) < _SHORTEST_WITH_YEAR
        marks: list[str] = []
        while len(marks) < len(timestamps):
            timestamp = timestamps[len(marks)]
            mark = self.mark(timestamp) if lacks_year(timestamp) else ""
            end = len(marks) + 1
            if can_skip and timestamp == self._timestamp and not self._put_back_from:
                # The rest of this hour is in order, so it gets the same mark.
                end = bisect_left(timestamps, f"{self._hour};", end)
                self._timestamp = timestamps[end - 1]
            if self.warning:
                warnings[self.warning] += end - len(marks)
            marks.extend(repeat(mark, end - len(marks)))
        return marks

    def _in_repeated_hour(self, timestamp: str) -> str:
        """Return the mark of a line in an hour that is passing again, as summer time ends."""
        now, last = _place(timestamp, self.year), _place(self._timestamp, self.year)
        if now - last > 3600 - 60 and abs(now - self._put_back_from) <= 60:
            return str(self.year)
        self._timestamp = timestamp
        return self._mark

    def _after_a_change(self, timestamp: str) -> str:
        """Return the mark of a line that is in another hour than the last, or earlier than it."""
        year = self._next_year(timestamp) if self.year else self._first_year(timestamp)
        now = _place(timestamp, year)
        last = _place(self._timestamp, self.year) if self.year else now
        same_hour = now // 3600 == last // 3600
        if 0 < last - now <= _LATE:
            # The clock has left the line's hour, so that was its last pass.
            return self._mark if same_hour else f"{year}+"
        if not self.year and now // 3600 == self._after // 3600:
            goes_on = self._after_is_repeated or self._after - now > _LATE
            self._put_back_from = self._after if goes_on else 0
        elif not same_hour:
            self._put_back_from = 0
        elif now < last:
            self._put_back_from = last
        self.warning = self._warning_for(timestamp, year)
        self.year = year
        self._timestamp = timestamp
        self._hour = timestamp[: timestamp.index(":")]
        self._mark = f"{year}+" if self._put_back_from else str(year)
        return self._mark

    def _first_year(self, timestamp: str) -> int:
        """Return the year of the file's first line."""
        if self._given is None:
            year = (_EPOCH + timedelta(seconds=self._latest)).year
            if _place(timestamp, year) > self._latest:
                year -= 1
            while re.match("Feb +29", timestamp) and not isleap(year):
                year -= 1
            return year
        year = self._given
        while (
            self._after
            and _place(timestamp, year) < self._after - _LONG_BEFORE
            and _place(timestamp, year + 1) <= self._latest
        ):
            year += 1
        self._moved_on = year != self._given
        return year

    def _next_year(self, timestamp: str) -> int:
        """Return the year of a later line. A long step back in time is a New Year."""
        last = _place(self._timestamp, self.year)
        step = _place(timestamp, self.year) - last
        if abs(step) <= _STEP_BACK_A_YEAR:
            return self.year
        before_leap, self._before_leap = self._before_leap, None
        if before_leap:
            since = _place(timestamp, before_leap[1]) - _place(*before_leap)
            if -_LATE <= since <= _DAY:
                return before_leap[1]
        if step < -_STEP_BACK:
            if _place(timestamp, self.year + 1) - last > _STEP_BACK_A_YEAR:
                self._before_leap = self._timestamp, self.year
            return self.year + 1
        in_the_future = self._given is None and last + step > self._latest
        limit = _STEP_BACK_A_YEAR * (4 if in_the_future else 1)
        is_of_last_year = last - _place(timestamp, self.year - 1) <= limit
        return self.year - 1 if is_of_last_year else self.year

    def _warning_for(self, timestamp: str, year: int) -> str:
        """Return why a line's year may be wrong, or nothing."""
        if self._given is None:
            return _PAST_THE_FILE if _place(timestamp, year) > self._latest else ""
        if self._moved_on:
            return _MOVED_ON
        return _A_YEAR_EARLY if 0 <= self._latest - _place(timestamp, year + 1) <= 2 * _DAY else ""


def _place(timestamp: str, year: int) -> int:
    """Return the same as `wall_clock`, but give 29 February a place in any year."""
    if not isleap(year) and re.match("Feb +29", timestamp):
        return wall_clock(timestamp.replace("29", "28", 1), f"{year:04}") + _DAY
    return wall_clock(timestamp, f"{year:04}")
