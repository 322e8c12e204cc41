"""Parse many timestamps quickly: each distinct hour once, and the rest by addition.

Timestamps seldom repeat, but their hours do. Nothing here knows a format. A reference function
says what a timestamp means, and an hour is cached only once that function has shown that the
minutes and seconds of the hour simply add to its start.
"""

import re
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from itertools import repeat
from operator import add, itemgetter
from typing import Any, NamedTuple

from mrcore.model.derived import Noted

Columns = Sequence[Sequence[str]]

# The minutes and seconds of a time of day, and any fraction of a second.
_CLOCK = r"(?<=[0-9]:)[0-5][0-9]:[0-5][0-9](?![:0-9])(?:[.,][0-9]+)?"
_DIGITS = b"0123456789"
_MOST_HOURS_CACHED = 20_000


class Clock(NamedTuple):
    """Where a timestamp has its minutes, seconds and fraction, such as `15:30.250`."""

    start: int
    end: int
    # The character before the fraction, if there is one.
    point: str

    @property
    def seconds_end(self) -> int:
        return self.start + len("MM:SS")

    def text(self, minutes_and_seconds: str, digit: str) -> str:
        """Write a clock of this shape, with `digit` all through its fraction."""
        return (minutes_and_seconds + self.point).ljust(self.end - self.start, digit)


class HourStart(NamedTuple):
    """The first second of an hour, and the note that all its timestamps get, if any."""

    seconds: int
    note: str


def find_clock(timestamp: str) -> Clock | None:
    """Find the first `MM:SS` that follows an hour."""
    match = _clock_pattern().search(timestamp)
    if not match:
        return None
    return Clock(match.start(), match.end(), match[0][5:6])


@cache
def _clock_pattern() -> re.Pattern[str]:
    return re.compile(_CLOCK)


@cache
def seconds_into_hour() -> dict[str, int]:
    """Map each `MM:SS` to its number of seconds."""
    pairs = [f"{number:02}" for number in range(60)]
    return {
        f"{minutes}:{seconds}": 60 * m + s
        for m, minutes in enumerate(pairs)
        for s, seconds in enumerate(pairs)
    }


class TimestampParser:
    """Gives the results of a reference function, for one record or for columns of many.

    `reference` takes the texts of a record's time fields, such as a timestamp, or a date and a
    time of day. It returns whole seconds since the epoch or "", either of them perhaps `Noted`.
    """

    def __init__(self, reference: Callable[..., object]) -> None:
        self.reference = reference
        self._hours: dict[tuple[Any, ...], HourStart | None] = {}

    def parse(self, *texts: str) -> object:
        """Return the time of one record."""
        for field, text in enumerate(texts):
            match = _clock_pattern().search(text)
            if not match:
                continue
            start, end = match.span()
            # Hours are told apart by all that stands around the clock, and by the clock's shape.
            key = (text[:start], text[end:], end - start, match[0][5:6], field)
            if len(texts) > 1:
                key += texts[:field] + texts[field + 1 :]  # type: ignore[assignment]
            if key in self._hours:
                hour = self._hours[key]
            else:
                hour = self._cache(key, texts, field, Clock(start, end, match[0][5:6]))
            if hour is None:
                break
            seconds = hour.seconds + seconds_into_hour()[text[start : start + 5]]
            return Noted(seconds, hour.note) if hour.note else seconds
        return self.reference(*texts)

    def parse_columns(self, *columns: Sequence[str]) -> list[Any]:
        """Return the times of many records, given a column for each time field."""
        found = find_clock_column(columns)
        if found is None:
            return list(map(self.reference, *columns))
        field, clock = found
        truncated = _truncate_to_hours(columns[field], clock)
        if truncated is None:
            return list(map(self.parse, *columns))
        # Texts are quicker to look up than tuples of one.
        records: Sequence[Any] = truncated
        if len(columns) > 1:
            records = list(zip(*columns[:field], truncated, *columns[field + 1 :], strict=True))
        starts, notes = {}, {}
        for record in set(records):
            hour = self.hour_start(record if len(columns) > 1 else [record], field, clock)
            if hour is None:
                return list(map(self.parse, *columns))
            starts[record], notes[record] = hour
        clocks = map(itemgetter(slice(clock.start, clock.seconds_end)), columns[field])
        offsets = map(seconds_into_hour().__getitem__, clocks)
        times = list(map(add, map(starts.__getitem__, records), offsets))
        if not any(notes.values()):
            return times
        noted = zip(times, map(notes.__getitem__, records), strict=True)
        if all(notes.values()):
            # This spares a call of Python code for each record.
            return list(map(tuple.__new__, repeat(Noted), noted))
        return [Noted(time, note) if note else time for time, note in noted]

    def hour_start(self, texts: Sequence[str], field: int, clock: Clock) -> HourStart | None:
        """Return the start of a record's hour, whatever stands in the place of its `clock`.

        Return None if the hour's timestamps must be parsed one by one: they cannot be read, or the
        zone changed its offset within the hour.
        """
        text = texts[field]
        around = (text[: clock.start], text[clock.end :], clock.end - clock.start, clock.point)
        key = (*around, field, *texts[:field], *texts[field + 1 :])
        if key in self._hours:
            return self._hours[key]
        return self._cache(key, texts, field, clock)

    def _cache(
        self, key: tuple[Any, ...], texts: Sequence[str], field: int, clock: Clock
    ) -> HourStart | None:
        if len(self._hours) > _MOST_HOURS_CACHED:
            self._hours.clear()
        hour = self._hours[key] = self._probe(list(texts), field, clock)
        return hour

    def _probe(self, texts: list[str], field: int, clock: Clock) -> HourStart | None:
        """Ask the reference about three moments of an hour, to see that they are spaced rightly."""
        head, tail = texts[field][: clock.start], texts[field][clock.end :]
        starts = set()
        for minutes_and_seconds, digit in (("00:00", "0"), ("01:00", "0"), ("59:59", "9")):
            texts[field] = head + clock.text(minutes_and_seconds, digit) + tail
            try:
                result = self.reference(*texts)
            except Exception:
                return None  # The record itself may well be fine, and will tell if it is not.
            time, note = result if type(result) is Noted else (result, "")
            seconds = _whole_seconds(time)
            if seconds is None:
                return None
            starts.add(HourStart(seconds - seconds_into_hour()[minutes_and_seconds], note))
        return starts.pop() if len(starts) == 1 else None


def time_range(parsers: Sequence[TimestampParser], columns: Columns) -> tuple[int, int] | None:
    """Return a first and a last second that enclose the records' times by each of the parsers.

    The range may be widened to whole hours. Return None if some record has no time.
    """
    try:
        times = _hour_ends(parsers, columns)
        if times is None:
            distinct = list(zip(*set(zip(*columns, strict=True)), strict=True))
            times = [time for parser in parsers for time in parser.parse_columns(*distinct)]
    except Exception:
        return None  # A job that needs the time will reject that record, and so must read it.
    seconds = {_whole_seconds(time.value if type(time) is Noted else time) for time in set(times)}
    known = [second for second in seconds if second is not None]
    if not known or len(known) < len(seconds):
        return None
    return min(known), max(known)


def _hour_ends(parsers: Sequence[TimestampParser], columns: Columns) -> list[Any] | None:
    """List the first and last second of each of the records' hours, if all can be cached."""
    found = find_clock_column(columns)
    if found is None:
        return None
    field, clock = found
    truncated = _truncate_to_hours(columns[field], clock)
    if truncated is None:
        return None
    records: Iterable[tuple[str, ...]]
    if len(columns) == 1:
        records = zip(set(truncated))
    else:
        records = set(zip(*columns[:field], truncated, *columns[field + 1 :], strict=True))
    ends = []
    for record in records:
        for parser in parsers:
            hour = parser.hour_start(record, field, clock)
            if hour is None:
                return None
            ends += [hour.seconds, hour.seconds + 3599]
    return ends


def _whole_seconds(time: object) -> int | None:
    if type(time) is int:
        return time
    if isinstance(time, str) and re.fullmatch(r"0|-?[1-9][0-9]{0,17}", time):
        return int(time)
    return None


def find_clock_column(columns: Columns) -> tuple[int, Clock] | None:
    """Return the first column that starts with a time of day, and where its clock is.

    Return None if there is none, or if the other columns vary so much that no hour would repeat.
    """
    for field, column in enumerate(columns):
        clock = find_clock(column[0]) if column else None
        if clock:
            others = zip(*columns[:field], *columns[field + 1 :], strict=True)
            return (field, clock) if len(set(others)) <= 1 + len(column) // 4 else None
    return None


def _truncate_to_hours(timestamps: Sequence[str], clock: Clock) -> list[str] | None:
    """Set the timestamps' clocks to zero. Return None unless all have a valid one in that place."""
    count, width = len(timestamps), len(timestamps[0]) + 1
    text = "\n".join(timestamps) + "\n"
    if not text.isascii() or len(text) != count * width:
        return None
    # In a table of equal rows, a slice with a step is one character of every timestamp.
    table = bytearray(text, "ascii")
    if table[width - 1 :: width] != b"\n" * count or table.count(b"\n") != count:
        return None
    allowed = [b"012345", _DIGITS, b":", b"012345", _DIGITS]
    if clock.point:
        allowed.append(clock.point.encode())
        allowed.extend(repeat(_DIGITS, clock.end - clock.seconds_end - 1))
    for place, characters in enumerate(allowed, clock.start):
        if table[place::width].translate(None, characters):
            return None
        table[place::width] = characters[:1] * count
    if table == table[:width] * count:
        return [table[: width - 1].decode()] * count
    return table[:-1].decode().split("\n")
