"""Parse many timestamps quickly: each distinct hour once, and the rest by addition.

Timestamps seldom repeat, but their hours do. Nothing here knows a format. A reference function
says what a timestamp means, and an hour is cached only once that function has shown that the
minutes and seconds of the hour simply add to its start.
"""

import re
import struct
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from itertools import repeat
from operator import add
from typing import Any, NamedTuple

from mrcore.model.derived import Noted

Columns = Sequence[Sequence[str]]

# The minutes and seconds of a time of day, and any fraction of a second.
_CLOCK = r"(?<=[0-9]:)[0-5][0-9]:[0-5][0-9](?![:0-9])(?:[.,][0-9]+)?"
_DIGITS = b"0123456789"
_DIGIT_VALUES = bytes.maketrans(_DIGITS, bytes(range(10)))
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
        table = _table_of(columns[field], clock)
        if table is None:
            return self._parse_each(columns)
        truncated = _truncate_to_hours(table, clock)
        # Texts are quicker to look up than tuples of one.
        records: Sequence[Any] = truncated
        if len(columns) > 1:
            records = list(zip(*columns[:field], truncated, *columns[field + 1 :], strict=True))
        starts, notes = {}, {}
        for record in set(records):
            hour = self.hour_start(record if len(columns) > 1 else [record], field, clock)
            if hour is None:
                return self._parse_each(columns)
            starts[record], notes[record] = hour
        offsets = _offsets(table, clock)
        if len(starts) == 1:
            start = starts[records[0]]
            times = [start + offset for offset in offsets]
        else:
            times = list(map(add, map(starts.__getitem__, records), offsets))
        if not any(notes.values()):
            return times
        noted = zip(times, map(notes.__getitem__, records), strict=True)
        if all(notes.values()):
            # This spares a call of Python code for each record.
            return list(map(tuple.__new__, repeat(Noted), noted))
        return [Noted(time, note) if note else time for time, note in noted]

    def _parse_each(self, columns: Columns) -> list[Any]:
        records = list(zip(*columns, strict=True))
        times = {record: self.parse(*record) for record in set(records)}
        return list(map(times.__getitem__, records))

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
        if hours := distinct_hours(parsers, columns):
            return min(hours).seconds, max(hours).seconds + 3599
        distinct = list(zip(*set(zip(*columns, strict=True)), strict=True))
        times = [time for parser in parsers for time in parser.parse_columns(*distinct)]
    except Exception:
        return None  # A job that needs the time will reject that record, and so must read it.
    seconds = {_whole_seconds(time.value if type(time) is Noted else time) for time in set(times)}
    known = [second for second in seconds if second is not None]
    if not known or len(known) < len(seconds):
        return None
    return min(known), max(known)


def distinct_hours(parsers: Sequence[TimestampParser], columns: Columns) -> list[HourStart] | None:
    """List the hours that the records lie in by each of the parsers, if all can be cached."""
    found = find_clock_column(columns)
    if found is None:
        return None
    field, clock = found
    table = _table_of(columns[field], clock)
    if table is None:
        return None
    truncated = _truncate_to_hours(table, clock)
    records: Iterable[tuple[str, ...]]
    if len(columns) == 1:
        records = zip(set(truncated))
    else:
        records = set(zip(*columns[:field], truncated, *columns[field + 1 :], strict=True))
    hours = []
    for record in records:
        for parser in parsers:
            hour = parser.hour_start(record, field, clock)
            if hour is None:
                return None
            hours.append(hour)
    return hours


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


class _Table(NamedTuple):
    """Timestamps as lines of one `width`. A slice with that step is one character of them all."""

    lines: bytes
    width: int
    rows: int


def _table_of(timestamps: Sequence[str], clock: Clock) -> _Table | None:
    """Make a table of timestamps. Return None unless all have a valid clock in that place."""
    count, width = len(timestamps), len(timestamps[0]) + 1
    text = "\n".join(timestamps) + "\n"
    if not text.isascii() or len(text) != count * width:
        return None
    lines = text.encode()
    if lines[width - 1 :: width] != b"\n" * count or lines.count(b"\n") != count:
        return None
    for place, characters in enumerate(_characters_in(clock), clock.start):
        if lines[place::width].translate(None, characters):
            return None
    return _Table(lines, width, count)


def _characters_in(clock: Clock) -> list[bytes]:
    """List the characters that each place of a clock may have, from the lowest."""
    allowed = [b"012345", _DIGITS, b":", b"012345", _DIGITS]
    if clock.point:
        allowed.append(clock.point.encode())
        allowed.extend(repeat(_DIGITS, clock.end - clock.seconds_end - 1))
    return allowed


def _truncate_to_hours(table: _Table, clock: Clock) -> list[str]:
    """Return the timestamps with their clocks set to zero."""
    lines, width = bytearray(table.lines), table.width
    for place, characters in enumerate(_characters_in(clock), clock.start):
        lines[place::width] = characters[:1] * table.rows
    if lines == lines[:width] * table.rows:
        return [lines[: width - 1].decode()] * table.rows
    return lines[:-1].decode().split("\n")


def _offsets(table: _Table, clock: Clock) -> Sequence[int]:
    """Return how many seconds into its hour each timestamp is."""
    # One long integer has two bytes for each timestamp, so that one sum adds up all of them.
    total, digits = 0, bytearray(2 * table.rows)
    for place, seconds in ((0, 600), (1, 60), (3, 10), (4, 1)):
        digits[::2] = table.lines[clock.start + place :: table.width].translate(_DIGIT_VALUES)
        total += seconds * int.from_bytes(digits, "little")
    return struct.unpack(f"<{table.rows}H", total.to_bytes(len(digits), "little"))
