"""Gather columns, parse their timestamps, and count their equal records, all with pyarrow."""

from collections.abc import Iterator, Sequence

from mr_arrow.accumulating import RECORDS_AT_ONCE, ArrayCounter, ArrayEncoder, size_in_arrow
from mr_arrow.mapping import ColumnMapper
from mr_arrow.times import SessionThinner, TimeRounder, TimestampReader, parses_every_time
from mr_arrow.vectors import (
    Columns,
    as_digits,
    call,
    column_of,
    joined,
    keep,
    kernels,
    one_value,
    pa,
    take,
)
from mrcore import decode
from mrcore.model.derived import TIME
from mrcore.seams import Batch, Step, Task
from mrcore.streaming.plan import Key
from mrcore.streaming.selection import Selector

_MOST_LENGTHS = 32
_EMPTY = one_value(b"")[0]


class Grouper:
    """Counts equal records.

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
        self._room = task.memory // 8
        self._pieces: list[Columns] = []
        self._size = self._records = 0
        timed = [self.timestamps.position, *self.timestamps.fallbacks] if self.timestamps else []
        # The places among the wanted columns of the timestamp and its fallbacks, and of the others.
        self._timed = list(map(self._wanted.index, timed))
        self._others = [place for place in range(len(self._wanted)) if place not in self._timed]
        time = self.sessions.field if self.sessions else TIME
        with_time: list[Key] = [*(self._wanted[i] for i in self._others), time]
        mapper = None if self.sessions else ColumnMapper.of(step, task)
        self._as_stored, self._with_time = (
            ArrayEncoder(keys, mapper, step, task) if mapper else ArrayCounter(keys, step, task)
            for keys in (self._wanted, with_time)
        )

    def add(self, columns: Columns) -> Iterator[Batch]:
        """Add the records in these columns, which are arrays or lists."""
        columns = [each if isinstance(each, pa.Array) else column_of(each) for each in columns]
        if not self.timestamps:
            yield from self._as_stored.add(columns)
            return
        if self._timed[1:]:
            _coalesce(columns, self._timed)
        self._pieces.append(columns)
        self._size += sum(map(size_in_arrow, columns))
        self._records += len(columns[0])
        if self._size > self._room or self._records >= RECORDS_AT_ONCE:
            yield from self._count()

    def close(self) -> Iterator[Batch]:
        """Yield all the records that have not been yielded yet."""
        yield from self._count()
        yield from self._as_stored.close()
        yield from self._with_time.close()

    def _count(self) -> Iterator[Batch]:
        pieces = list(zip(*self._pieces, strict=True))
        self._pieces = []
        self._size = self._records = 0
        if not (pieces and self.timestamps):
            return
        columns = list(map(pa.concat_arrays, pieces))
        del pieces
        place = self._timed[0]
        if self.timestamps.companion is None:
            for alike in _by_length(columns, place):
                yield from self._count_with_times(alike, place)
            return
        companions = columns[self._wanted.index(self.timestamps.companion)]
        for value in call("unique", companions):
            has_value = call("equal", companions, value)
            for alike in _by_length([keep(column, has_value) for column in columns], place):
                yield from self._count_with_times(alike, place, decode(value.as_py()))

    def _count_with_times(self, columns: Columns, place: int, *companion: str) -> Iterator[Batch]:
        """Count records whose timestamps are in the column at `place`."""
        assert self.timestamps is not None
        is_read, seconds, notes = self.timestamps.read(columns[place], *companion)
        if is_read.false_count:
            unread = call("invert", is_read)
            yield from self._as_stored.add([keep(column, unread) for column in columns])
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
            yield from self._as_stored.add(columns)
            return
        others = [columns[place] for place in self._others]
        if self.sessions:
            assert isinstance(self._with_time, ArrayCounter)
            yield from self._with_time.batches(*self.sessions.thinned(others, seconds))
        else:
            times = self.rounder.rounded(seconds) if self.rounder else as_digits(seconds)
            yield from self._with_time.add([*others, times])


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


def _coalesce(columns: Columns, places: Sequence[int]) -> None:
    """Put in the first of these columns the first value that is not empty, and empty the others."""
    first, *fallbacks = places
    for place in fallbacks:
        is_empty = call("equal", columns[first], _EMPTY)
        columns[first] = call("if_else", is_empty, columns[place], columns[first])
        columns[place] = pa.repeat(_EMPTY, len(is_empty))
