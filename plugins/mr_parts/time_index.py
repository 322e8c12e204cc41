"""The time index: the range of times in each span of a part, for --since and --until to skip by."""

import re
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from mr_parts.fields import FieldReader
from mrcore import encode
from mrcore.errors import UnknownField
from mrcore.model.derived import TIME
from mrcore.seams import Batch, Manifest, Run

# The first and the last second, or nothing if some record's time is not known.
Range = tuple[int, ...]

_TIME_OF_DAY = re.compile(r"[0-9][0-9]:([0-9][0-9]:[0-9][0-9])(?![:0-9])(?:[.,][0-9]+)?")
# The characters that each place of MM:SS may hold.
_MINUTES_AND_SECONDS = (b"012345", b"0123456789", b":", b"012345", b"0123456789")
# A timestamp with no zone is read in the zone of the question, which may be any between these.
_FARTHEST_ZONES = ("+14:00", "-12:00")
_MOST_REMEMBERED = 10_000
_DAY = 86400


class IndexedSpan(NamedTuple):
    """Consecutive records of a part, and their size as TSV."""

    records: int
    size: int
    times: Range


class TimeIndex:
    """Groups the blocks of a part into spans, which end with a day or when they are full."""

    def __init__(self, smallest: int, largest: int) -> None:
        self._smallest, self._largest = smallest, largest
        self.spans: list[IndexedSpan] = []

    def add(self, records: int, size: int, times: Range) -> None:
        """Add the part's next block."""
        last = self.spans[-1] if self.spans else None
        if last is None or starts_span(last.size, last.times, times, self._smallest, self._largest):
            self.spans.append(IndexedSpan(records, size, times))
        else:
            joined = union([last.times, times])
            self.spans[-1] = IndexedSpan(last.records + records, last.size + size, joined)


def starts_span(size: int, times: Range, following: Range, smallest: int, largest: int) -> bool:
    """Return whether a span of that size and range ends here: it is full, or another day comes."""
    new_day = times and following and following[1] // _DAY != times[1] // _DAY
    return size >= largest or bool(size >= smallest and new_day)


def union(ranges: Iterable[Sequence[int]]) -> Range:
    """Return the range that covers all of them. It is unknown if any of them is."""
    found = list(ranges)
    if not found or not all(found):
        return ()
    return min(first for first, _ in found), max(last for _, last in found)


class Clock:
    """Gives the time range of batches of a dataset that is being written. It pickles."""

    def __init__(self, run: Run, manifest: Manifest) -> None:
        try:
            self._readers = [FieldReader(run, manifest, TIME, tz) for tz in _FARTHEST_ZONES]
        except UnknownField:
            self._readers = []
        # By the stored values that a time is computed from.
        self._known: dict[tuple[str, ...], Range] = {}

    def __bool__(self) -> bool:
        """Return whether the records have a time at all."""
        return bool(self._readers)

    def range_of(self, batch: Batch) -> Range:
        """Return a range that holds the time of every record, in whichever zone it is read."""
        if not self._readers:
            return ()
        wanted = self._readers[0].bound.wanted
        timestamps, *others = batch.cut(wanted)[0].columns.values()
        rows = _hour_ends(timestamps, others)
        if len(self._known) > _MOST_REMEMBERED:
            self._known.clear()
        if fresh := [row for row in rows if row not in self._known]:
            columns = map(list, zip(*fresh, strict=True))
            few = Batch("", 0, dict(zip(wanted, columns, strict=True)))
            in_each_zone = [reader.texts(few) for reader in self._readers]
            for row, *seconds in zip(fresh, *in_each_zone, strict=True):
                is_known = all(text.removeprefix("-").isdecimal() for text in seconds)
                self._known[row] = tuple(sorted(map(int, seconds))) if is_known else ()
        return union(self._known[row] for row in rows)


def _hour_ends(timestamps: list[str], others: list[list[str]]) -> Collection[tuple[str, ...]]:
    """Reduce timestamps to the first and last second of each hour, so that few need parsing.

    `others` has the further columns that a time depends on, such as syslog's year.
    """
    time_of_day = _TIME_OF_DAY.search(timestamps[0]) if timestamps else None
    hours = _whole_hours(timestamps, time_of_day) if time_of_day else None
    if not (time_of_day and hours):
        return set(zip(timestamps, *others, strict=True))
    start, end = time_of_day.span(1)
    distinct = set(zip(hours, *others, strict=True)) if others else zip(set(hours))
    return [
        (hour[:start] + minutes + hour[end:], *rest)
        for hour, *rest in distinct
        for minutes in ("00:00", "59:59")
    ]


def _whole_hours(timestamps: list[str], time_of_day: re.Match[str]) -> list[str] | None:
    """Return the timestamps with their minutes, seconds and fractions set to zero.

    Return None unless all are as long as the first, with a valid MM:SS where the first has it.
    """
    table = bytearray(encode("\n".join(timestamps) + "\n"))
    rows, width = len(timestamps), len(timestamps[0]) + 1
    # A slice with this step is one character of every timestamp, which spares a loop over them.
    if table[width - 1 :: width] != b"\n" * rows or not table.isascii():
        return None
    for place, allowed in enumerate(_MINUTES_AND_SECONDS, time_of_day.start(1)):
        if table[place::width].translate(None, allowed):
            return None
        table[place::width] = allowed[:1] * rows
    for place in range(time_of_day.end(1) + 1, time_of_day.end()):
        if table[place::width].isdigit():
            table[place::width] = b"0" * rows
    if table == table[:width] * rows:
        return [table[: width - 1].decode()] * rows
    return table[:-1].decode().split("\n")
