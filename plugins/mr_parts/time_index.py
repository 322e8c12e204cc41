"""The time index: the range of times in each span of a part, for --since and --until to skip by."""

import contextlib
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from mr_parts.fields import FieldReader
from mr_parts.hours import Stretch, stretches_of
from mrcore.errors import UnknownField
from mrcore.model.derived import TIME
from mrcore.model.periods import DAY
from mrcore.model.timestamps import time_range
from mrcore.seams import Argument, Batch, Manifest, Run

# The first and the last second, or nothing if some record's time is not known.
Range = tuple[int, ...]

# A timestamp with no zone is read in the zone of the question, which may be any between these.
_FARTHEST_ZONES = ("+14:00", "-12:00")
_MOST_HOURS_CACHED = 1 << 14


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
    new_day = times and following and following[1] // DAY != times[1] // DAY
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
        self._hours: dict[str, Range] = {}

    def __bool__(self) -> bool:
        """Return whether the records have a time at all."""
        return bool(self._readers)

    def range_of(self, batch: Batch) -> Range:
        """Return a range that holds the time of every record, in whichever zone it is read."""
        if not self._readers:
            return ()
        bound = self._readers[0].bound
        if bound.keys != (TIME,):
            return ()  # A stored `_time`, which may be in any unit.
        stretches = self.stretches_of(batch.block) if batch.block else None
        by_hour = self.range_of_hours(stretches or ())
        if by_hour:
            return by_hour
        needs = [need for need in bound.derivations[TIME].needs if not isinstance(need, Argument)]
        if needs and all(isinstance(need, int) for need in needs):
            stored = batch.cut(bound.wanted)[0].columns
            parsers = [reader.timestamp_parser() for reader in self._readers]
            return time_range(parsers, [stored[need] for need in needs]) or ()
        times = {text for reader in self._readers for text in reader.texts(batch)}
        if not all(time.removeprefix("-").isdecimal() for time in times):
            return ()
        return union((int(time), int(time)) for time in times)

    def range_of_hours(self, stretches: Iterable[Stretch]) -> Range:
        """Return the range of the whole hours in which some stretches lie."""
        starts = union(map(self.hour_of, stretches))
        return (starts[0], starts[1] + 3599) if starts else ()

    def stretches_of(self, block: bytes) -> list[Stretch] | None:
        """Divide a block by the hour, or return None if its records must be read one by one."""
        column = self._readers[0].timestamp_column if self._readers else None
        return None if column is None else stretches_of(block, column)

    def hour_of(self, stretch: Stretch) -> Range:
        """Return the earliest and the latest second at which a stretch's hour may start."""
        if stretch.timestamp not in self._hours:
            if len(self._hours) > _MOST_HOURS_CACHED:
                self._hours.clear()
            self._hours[stretch.timestamp] = self._parse_hour(stretch)
        return self._hours[stretch.timestamp]

    def _parse_hour(self, stretch: Stretch) -> Range:
        east, west = (reader.timestamp_parser() for reader in self._readers)
        first = east.hour_start([stretch.timestamp], 0, stretch.clock)
        if first is None:
            return ()
        with contextlib.suppress(Exception):
            if str(west.reference(stretch.timestamp)) == str(first.seconds):
                return first.seconds, first.seconds  # The timestamp has a zone of its own.
        last = west.hour_start([stretch.timestamp], 0, stretch.clock)
        return tuple(sorted((first.seconds, last.seconds))) if last else ()
