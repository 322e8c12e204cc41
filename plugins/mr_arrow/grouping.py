"""Gather columns, parse their timestamps, and count their equal records, all with pyarrow."""

from collections.abc import Iterator

from mr_arrow.counting import RecordCounter
from mr_arrow.times import SessionThinner, TimeRounder, TimestampReader, parses_every_time
from mr_arrow.vectors import (
    Array,
    Columns,
    as_digits,
    call,
    column_of,
    joined,
    keep,
    kernels,
    pa,
    take,
)
from mrcore import decode
from mrcore.model.derived import TIME
from mrcore.seams import Counted, Step, Task
from mrcore.streaming.selection import Selector

# What a record takes while pyarrow hashes or sorts it, beyond its bytes.
_ARROW_COST = 48
_MOST_LENGTHS = 32


class Grouper:
    """Counts equal records, a quarter of the task's memory at a time.

    Records whose timestamp could be parsed here are counted with their time in its place.
    """

    def __init__(self, step: Step, task: Task) -> None:
        bound = step.mappers[0]
        fields = Selector(bound, task).fields
        self.timestamps = TimestampReader.of(bound, fields, task)
        self.rounder = TimeRounder.of(bound, fields)
        self.sessions = SessionThinner.of(step, fields)
        if self.sessions and self.timestamps and self.timestamps.companion is not None:
            self.timestamps = None
        self._parses_every_time = parses_every_time(bound)
        self._wanted = bound.wanted
        self._room = task.memory // 4
        self._pieces: list[Columns] = []
        self._size = 0
        self._as_stored = RecordCounter(self._wanted, step, task)
        position = self.timestamps.position if self.timestamps else None
        others = [key for key in self._wanted if key != position]
        time = self.sessions.field if self.sessions else TIME
        self._with_time = RecordCounter([*others, time], step, task)

    def add(self, columns: Columns) -> Iterator[Counted]:
        """Add the records in these columns, which are arrays or lists."""
        columns = [each if isinstance(each, pa.Array) else column_of(each) for each in columns]
        self._pieces.append(columns if self.timestamps else [joined(columns)])
        self._size += sum(each.buffers()[2].size for each in columns)
        self._size += _ARROW_COST * len(columns[0])
        if self._size > self._room:
            yield from self._count()

    def close(self) -> Iterator[Counted]:
        """Yield all the records that have not been yielded yet."""
        yield from self._count()
        yield from self._as_stored.close()
        yield from self._with_time.close()

    def _count(self) -> Iterator[Counted]:
        pieces = list(zip(*self._pieces, strict=True))
        self._pieces = []
        self._size = 0
        if not pieces:
            return
        if not self.timestamps:
            yield from _count(pa.chunked_array(pieces.pop()), self._as_stored)
            return
        columns = list(map(pa.concat_arrays, pieces))
        del pieces
        place = self._wanted.index(self.timestamps.position)
        if self.timestamps.companion is None:
            for alike in _by_length(columns, place):
                yield from self._count_with_times(alike, place)
            return
        companions = columns[self._wanted.index(self.timestamps.companion)]
        for value in call("unique", companions):
            has_value = call("equal", companions, value)
            for alike in _by_length([keep(column, has_value) for column in columns], place):
                yield from self._count_with_times(alike, place, decode(value.as_py()))

    def _count_with_times(self, columns: Columns, place: int, *companion: str) -> Iterator[Counted]:
        """Count records whose timestamps are in the column at `place`."""
        assert self.timestamps is not None
        is_read, seconds, notes = self.timestamps.read(columns[place], *companion)
        if is_read.false_count:
            unread = call("invert", is_read)
            yield from _count(joined([keep(column, unread) for column in columns]), self._as_stored)
            columns = [keep(column, is_read) for column in columns]
        if not len(seconds):
            return
        if self._parses_every_time:
            self.timestamps.count_notes(columns[place], notes)
        elif call("max", notes).as_py():
            # Only the core knows which records pass the filter, so it has to count their notes.
            # It gets one timestamp for all those that have the same note and rounded time.
            if self.rounder:
                kinds = joined([self.rounder.rounded(seconds), as_digits(notes)])
                firsts = call("index_in", kinds, options=kernels.SetLookupOptions(kinds))
                columns[place] = take(columns[place], firsts)
            yield from _count(joined(columns), self._as_stored)
            return
        others = columns[:place] + columns[place + 1 :]
        if self.sessions:
            yield from _add(*self.sessions.thinned(others, seconds), self._with_time)
        else:
            times = self.rounder.rounded(seconds) if self.rounder else as_digits(seconds)
            yield from _count(joined([*others, times]), self._with_time)


def _by_length(columns: Columns, place: int) -> Iterator[Columns]:
    """Divide records by the length of one field, as timestamps that drop final zeros differ."""
    lengths = call("binary_length", columns[place])
    distinct = call("unique", lengths)
    if not 1 < len(distinct) <= _MOST_LENGTHS:
        yield columns
        return
    for length in distinct:
        has_length = call("equal", lengths, length)
        yield [keep(column, has_length) for column in columns]


def _count(records: Array, into: RecordCounter) -> Iterator[Counted]:
    counts = call("value_counts", records)
    return _add(counts.field(0), counts.field(1), into)


def _add(records: Array, times: Array, into: RecordCounter) -> Iterator[Counted]:
    """Add counted records a slice at a time, so that `into` can keep within its room."""
    step = max(1, into.room // 16 // into.cost)
    for start in range(0, len(records), step):
        yield from into.add_counted(
            records.slice(start, step).to_pylist(), times.slice(start, step).to_pylist()
        )
